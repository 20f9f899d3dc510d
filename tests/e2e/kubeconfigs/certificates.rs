//! Certificates and keys that Go takes and rustls alone does not. OpenSSL makes them, as it does people's.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::date_time_ymd;
use serde_json::json;

use super::{
    check,
    comparison::{Comparison, Expected, Expected::*},
    token,
};
use crate::support::{
    ApiServer, Authority, Identity, Scratch, finish, fleetwatch, kubeconfig, tool,
};

const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";
const P521: &str = "ec -pkeyopt ec_paramgen_curve:P-521";
const CA: &str = "basicConstraints=critical,CA:TRUE";
const NOT_A_CA: &str = "basicConstraints=CA:FALSE";

/// Each certificate is in `NAME.crt`, and is made out to the host `NAME.test`.
pub struct Certificates(Scratch);

impl Certificates {
    pub fn new() -> Self {
        Self(Scratch::new())
    }

    fn openssl(&self, arguments: &str) -> String {
        finish(
            tool("openssl")
                .args(arguments.split_whitespace())
                .current_dir(self.0.path()),
            "",
        )
        .success()
    }

    /// With no issuer it signs itself.
    fn issue(&self, name: &str, key: &str, extension: &str, issuer: Option<&str>) {
        let signer = issuer
            .map(|issuer| format!("-CA {issuer}.crt -CAkey {issuer}.key -sha512"))
            .unwrap_or_default();
        self.openssl(&format!(
            "req -config /dev/null -x509 -newkey {key} -noenc -keyout {name}.key -out {name}.crt -subj /CN={name} {signer}
            -addext subjectAltName=DNS:{name}.test -addext {extension}"
        ));
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.join(file)).unwrap()
    }

    /// The flags with which the API server presents each certificate to a client that asks for its name.
    pub fn serve(&self, authority: &Authority) -> Vec<String> {
        self.0.write("root.crt", authority.pem());
        self.0.write("root.key", authority.key_pem());
        self.issue("p521-root", P521, CA, None);
        self.issue("intermediate", P256, CA, Some("root"));
        let served = [
            ("self-signed", P256, CA, None),
            ("ca-as-server", P256, CA, Some("intermediate")),
            ("leaf", P256, NOT_A_CA, Some("root")),
            ("forged", P256, NOT_A_CA, Some("leaf")),
            (
                "any-purpose",
                P256,
                "extendedKeyUsage=anyExtendedKeyUsage",
                Some("root"),
            ),
            (
                "for-clients",
                P256,
                "extendedKeyUsage=clientAuth",
                Some("root"),
            ),
            ("p521", P521, NOT_A_CA, Some("p521-root")),
            ("rsa1024", "rsa:1024", NOT_A_CA, Some("root")),
        ];
        for (name, key, extension, issuer) in served {
            self.issue(name, key, extension, issuer);
        }
        self.0.write(
            "ca-as-server.crt",
            self.read("ca-as-server.crt") + &self.read("intermediate.crt"),
        );
        let for_name = |name: &str, authority: &Authority, last_year| {
            let Identity { certificate, key } = authority.issue_with(name, |params| {
                params.subject_alt_names = vec![rcgen::SanType::DnsName(
                    format!("{name}.test").try_into().unwrap(),
                )];
                params.not_after = date_time_ymd(last_year, 1, 1);
            });
            self.0.write(&format!("{name}.crt"), certificate);
            self.0.write(&format!("{name}.key"), key);
        };
        let old = Authority::with(|params| params.not_after = date_time_ymd(2001, 1, 1));
        self.0.write("old-root.crt", old.pem());
        for_name("of-old-root", &old, 3001);
        for_name("expired", authority, 2001);
        let names = served
            .map(|served| served.0)
            .into_iter()
            .chain(["of-old-root", "expired"]);
        names
            .map(|name| {
                format!(
                    "--tls-sni-cert-key={0}.crt,{0}.key:{name}.test",
                    self.0.join(name)
                )
            })
            .collect()
    }

    pub fn add_server_cases(&self, cases: &mut Comparison, server: &ApiServer) {
        const UNKNOWN: Expected = Fails("tls", "unknown CA");
        for (name, served, trusted, expected) in [
            ("self-signed", "self-signed", "self-signed", Works),
            ("another-self-signed", "self-signed", "root", UNKNOWN),
            ("ca-as-server", "ca-as-server", "root", Works),
            ("intermediate-as-ca", "ca-as-server", "intermediate", Works),
            ("leaf-as-ca", "leaf", "leaf", Works),
            ("signed-by-a-trusted-leaf", "forged", "leaf", UNKNOWN),
            (
                "expired-leaf-as-ca",
                "expired",
                "expired",
                Fails("tls", "expired"),
            ),
            ("any-purpose", "any-purpose", "root", Works),
            (
                "for-clients",
                "for-clients",
                "for-clients",
                Fails("tls", ""),
            ),
            ("p521-server", "p521", "p521-root", Works),
            ("rsa1024-server", "rsa1024", "root", Works),
            (
                "expired-root",
                "of-old-root",
                "old-root",
                Warns("a CA above it has expired"),
            ),
        ] {
            let trusted = BASE64_STANDARD.encode(self.read(&format!("{trusted}.crt")));
            let host = format!("{served}.test");
            let cluster = json!({"server": server.url(), "tls-server-name": host, "certificate-authority-data": trusted});
            cases.add(name, expected, cluster, token());
        }
        let damaged = "-----BEGIN CERTIFICATE-----\nnot base64!\n-----END CERTIFICATE-----\n\
            -----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        cases.files.write(
            "pki/bundle",
            [
                b"# Z\xfcrich\n",
                damaged.as_bytes(),
                server.authority.pem().as_bytes(),
            ]
            .concat(),
        );
        cases.add(
            "untidy-bundle",
            Works,
            json!({"server": server.url(), "certificate-authority": "pki/bundle"}),
            token(),
        );
    }

    pub fn assert_system_bundle_is_trusted(&self, server: &ApiServer) {
        let cluster = |name| {
            (
                name,
                json!({"server": server.url(), "tls-server-name": format!("{name}.test")}),
                token(),
            )
        };
        let path = self
            .0
            .write("config", kubeconfig(&["self-signed", "leaf"].map(cluster)));
        let mut command = fleetwatch(&["check", "--spoke-kubeconfig", &path]);
        let (_, spokes) = check(command.env("SSL_CERT_FILE", self.0.join("self-signed.crt")));
        assert_eq!(
            ["self-signed", "leaf"].map(|name| &spokes[name]["error"]["stage"]),
            [&json!(null), &json!("tls")]
        );
    }

    pub fn add_client_cases(&self, cases: &mut Comparison, server: &ApiServer) {
        // Since OpenSSL 3.2, a certificate with no extensions has to be asked to be of version 1.
        let help = finish(tool("openssl").args(["req", "-help"]), "");
        let version_1 = if format!("{help:?}").contains("-x509v1") {
            "-x509v1"
        } else {
            "-x509"
        };
        let mut keys = Vec::new();
        for (name, generate) in [
            ("version-1", "genrsa -traditional 2048"),
            ("rsa1024-client", "genrsa 1024"),
            ("p521-client", "ecparam -genkey -name secp521r1"),
            ("ed25519-client", "genpkey -algorithm ed25519"),
            ("no-public-half", "ec -in leaf.key -no_public"),
        ] {
            let key = self.openssl(generate);
            self.0.write("client.key", &key);
            let certificate = self.openssl(&format!(
                "req -config /dev/null -new {version_1} -key client.key -subj /CN=watcher -CA root.crt -CAkey root.key -days 99"
            ));
            let (_, pem) = x509_parser::pem::parse_x509_pem(certificate.as_bytes()).unwrap();
            assert_eq!(
                pem.parse_x509().unwrap().version(),
                x509_parser::x509::X509Version::V1
            );
            let identity = Identity { certificate, key };
            cases.add(name, Works, server.cluster(), identity.user());
            keys.push(identity);
        }
        let Identity { certificate, key } = &keys[0];
        let both = format!("{key}{certificate}");
        let encrypted = self.openssl("pkey -in leaf.key -aes256 -passout pass:s3cret");
        for (name, expected, certificate, key) in [
            ("one-file", Works, &both, both.clone()),
            (
                "mislabelled-key",
                Works,
                certificate,
                key.replace("RSA PRIVATE", "PRIVATE"),
            ),
            (
                "another-key",
                Fails("config", "does not belong"),
                certificate,
                keys[1].key.clone(),
            ),
            (
                "encrypted-key",
                Fails("config", "unencrypted"),
                certificate,
                encrypted,
            ),
        ] {
            cases.add(
                name,
                expected,
                server.cluster(),
                Identity {
                    certificate: certificate.clone(),
                    key,
                }
                .user(),
            );
        }
    }
}
