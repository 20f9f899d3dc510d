//! Chains that Go's rules, which are more lenient than webpki's, must still refuse.

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CustomExtension, DnType,
    ExtendedKeyUsagePurpose, GeneralSubtree, IsCa, KeyPair, KeyUsagePurpose, NameConstraints,
    date_time_ymd,
};
use rustls::{client::danger::ServerCertVerifier, pki_types::UnixTime};

use super::*;

type Issued = CertifiedIssuer<'static, KeyPair>;
type Adjust = fn(&mut CertificateParams);

/// Each has `CA:TRUE`, the server's too, so webpki refuses every chain of them.
fn issue(name: &str, issuer: Option<&Issued>, adjust: Adjust) -> Issued {
    let mut params = CertificateParams::new(["api.example.com".into()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    adjust(&mut params);
    let key = KeyPair::generate().unwrap();
    match issuer {
        Some(issuer) => CertifiedIssuer::signed_by(params, key, issuer).unwrap(),
        None => CertifiedIssuer::self_signed(params, key).unwrap(),
    }
}

fn is_accepted(trusted: &Issued, chain: &[&Issued], name: &str) -> bool {
    let chain: Vec<_> = chain.iter().map(|issued| issued.der().clone()).collect();
    let verifier = Verifier::bundle(vec![trusted.der().clone()]);
    verifier
        .verify_server_cert(
            &chain[0],
            &chain[1..],
            &name.try_into().unwrap(),
            &[],
            UnixTime::now(),
        )
        .is_ok()
}

/// Of the root, the intermediate and the server, only the one at `position` is adjusted.
fn accepts_chain(position: usize, adjust: Adjust) -> bool {
    let at = |index| {
        if index == position {
            adjust
        } else {
            |_: &mut CertificateParams| {}
        }
    };
    let root = issue("root", None, at(0));
    let intermediate = issue("intermediate", Some(&root), at(1));
    is_accepted(
        &root,
        &[&issue("server", Some(&intermediate), at(2)), &intermediate],
        "api.example.com",
    )
}

/// It binds only the certificates below.
const CONSTRAINED: &str = "a CA for other names";
const FAULTS: [(&str, Adjust); 5] = [
    ("expired", |params| {
        params.not_after = date_time_ymd(2001, 1, 1);
    }),
    ("not yet valid", |params| {
        params.not_before = date_time_ymd(3001, 1, 1);
    }),
    ("for clients only", |params| {
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    }),
    (CONSTRAINED, |params| {
        let permitted_subtrees = vec![GeneralSubtree::DnsName("other.example".into())];
        params.name_constraints = Some(NameConstraints {
            permitted_subtrees,
            excluded_subtrees: Vec::new(),
        });
    }),
    ("an unknown critical extension", |params| {
        params
            .custom_extensions
            .push_mut(CustomExtension::from_oid_content(&[1, 2, 3], vec![5, 0]))
            .set_criticality(true);
    }),
];

#[test]
fn a_fault_anywhere_in_a_chain_refuses_it() {
    for position in 0..3 {
        assert!(accepts_chain(position, |params| params
            .extended_key_usages =
            vec![ExtendedKeyUsagePurpose::Any]));
        for (fault, adjust) in FAULTS {
            assert_eq!(
                accepts_chain(position, adjust),
                (fault, position) == (CONSTRAINED, 2),
                "{fault} at {position}"
            );
        }
    }
}

#[test]
fn only_an_authority_signs_and_only_within_its_path_length() {
    for position in 0..2 {
        assert!(!accepts_chain(position, |params| params.is_ca = IsCa::ExplicitNoCa));
        assert!(!accepts_chain(position, |params| params.is_ca = IsCa::NoCa));
        assert!(!accepts_chain(position, |params| params.key_usages =
            vec![KeyUsagePurpose::DigitalSignature]));
    }
    let signs_only_servers: Adjust =
        |params| params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    assert_eq!(
        [0, 1].map(|position| accepts_chain(position, signs_only_servers)),
        [false, true]
    );
}

#[test]
fn an_issuers_name_is_not_enough_and_neither_is_a_root_that_the_server_sends() {
    let [root, impostor] = ["root"; 2].map(|name| issue(name, None, |_| {}));
    assert!(!is_accepted(
        &root,
        &[&issue("server", Some(&impostor), |_| {}), &impostor],
        "api.example.com"
    ));
    assert!(!is_accepted(&root, &[&impostor, &root], "api.example.com"));
}

#[test]
fn a_trusted_server_certificate_stands_only_for_itself_and_its_own_names() {
    let not_a_ca: Adjust = |params| params.is_ca = IsCa::NoCa;
    let server = issue("server", Some(&issue("root", None, |_| {})), not_a_ca);
    assert!(is_accepted(&server, &[&server], "api.example.com"));
    assert!(!is_accepted(&server, &[&server], "other.example.com"));
    assert!(!is_accepted(
        &server,
        &[&issue("forged", Some(&server), not_a_ca)],
        "api.example.com"
    ));
    for (fault, adjust) in FAULTS {
        let server = issue("server", None, adjust);
        assert_eq!(
            is_accepted(&server, &[&server], "api.example.com"),
            fault == CONSTRAINED,
            "{fault}"
        );
    }
}

#[test]
fn a_chain_that_only_webpki_takes_is_warned_of() {
    let warning = |root: Adjust, intermediate: Adjust| {
        let root = issue("root", None, root);
        let intermediate = issue("intermediate", Some(&root), intermediate);
        let server = issue("server", Some(&intermediate), |params| {
            params.is_ca = IsCa::NoCa;
        });
        let verifier = Verifier::bundle(vec![root.der().clone()]);
        let name = "api.example.com".try_into().unwrap();
        verifier
            .verify_server_cert(
                server.der(),
                &[intermediate.der().clone()],
                &name,
                &[],
                UnixTime::now(),
            )
            .unwrap();
        verifier.warning()
    };
    assert_eq!(warning(|_| {}, |_| {}), None);
    assert!(
        warning(
            |_| {},
            |params| params.key_usages = vec![KeyUsagePurpose::DigitalSignature]
        )
        .is_some()
    );
    let flawed_roots: [Adjust; 4] = [
        |params| params.not_after = date_time_ymd(2001, 1, 1),
        |params| params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0)),
        |params| params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth],
        |params| {
            params.is_ca = IsCa::NoCa;
            params.subject_alt_names.clear();
        },
    ];
    assert_eq!(
        flawed_roots.map(|root| warning(root, |_| {}).is_some()),
        [true; 4]
    );
}

#[test]
fn a_certificate_that_is_commented_out_is_not_trusted() {
    let pem = issue("root", None, |_| {}).pem();
    assert_eq!(
        readable_certificates(format!("# {pem}# note\n{pem}").as_bytes()).len(),
        1
    );
}
