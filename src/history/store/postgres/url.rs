//! Parses a libpq connection URL. No error quotes it, as any part of a malformed URL may be the password.

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use tokio_postgres::{Config, config::SslMode};

use super::tls::{TlsSettings, Verification};

#[derive(Clone, PartialEq)]
pub struct DatabaseUrl {
    pub config: Config,
    pub tls: TlsSettings,
}

impl DatabaseUrl {
    /// `password` replaces that of the URL. White space around either is no part of it.
    pub fn parse(url: &str, password: Option<&str>) -> Result<Self> {
        let url = url.trim();
        ensure!(
            url.starts_with("postgres://") || url.starts_with("postgresql://"),
            "it must begin with postgresql://, as in postgresql://fleetwatch@db.example.com/fleetwatch?sslmode=verify-full"
        );
        ensure!(!url.contains('\n'), "it must be one line");
        // As in libpq, an @ ends the user only before the first slash.
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        ensure!(
            authority.matches('@').count() <= 1,
            "it has more than one @; write the others as %40"
        );
        let url = format!("{scheme}://{authority}{}", path.replace('@', "%40"));
        let query_start = url.find('@').unwrap_or(0);
        let (base, query) = url.split_at(
            url[query_start..]
                .find('?')
                .map_or(url.len(), |at| query_start + at),
        );

        // tokio-postgres leaves certificates to its caller.
        let mut mode = "prefer".to_owned();
        let mut tls = TlsSettings::default();
        let mut others = Vec::new();
        for parameter in query
            .trim_start_matches('?')
            .split('&')
            .filter(|parameter| !parameter.is_empty())
        {
            let (key, value) = parameter
                .split_once('=')
                .context("a parameter has no value")?;
            let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
            match key {
                "sslmode" => mode = value,
                "sslrootcert" => tls.roots = Some(value.into()),
                "sslcert" => tls.certificate = Some(value.into()),
                "sslkey" => tls.key = Some(value.into()),
                // These ask for what is done anyway.
                "gssencmode" if value != "require" => {}
                "client_encoding" if value.replace('-', "").eq_ignore_ascii_case("utf8") => {}
                _ => others.push(parameter),
            }
        }
        let config = format!("{base}?{}", others.join("&")).parse::<Config>();
        let mut config = config.map_err(|error| {
            if query.contains("password=") {
                anyhow!("a parameter is unknown or invalid; write an & in the password as %26")
            } else {
                anyhow!("{}", anyhow!(error).root_cause())
            }
        })?;
        ensure!(
            config.get_hosts().len() + config.get_hostaddrs().len() > 0,
            "it names no host"
        );
        ensure!(
            tls.certificate.is_some() == tls.key.is_some(),
            "sslcert and sslkey go together"
        );

        let has_roots_file = tls
            .roots
            .take_if(|path| path.as_os_str() == "system")
            .is_none()
            && tls.roots.is_some();
        let wants_system_roots = query.contains("sslrootcert=system");
        let ssl_mode;
        (ssl_mode, tls.verification) = match mode.as_str() {
            "verify-full" => (SslMode::Require, Verification::Full),
            _ if wants_system_roots => bail!("sslrootcert=system needs sslmode=verify-full"),
            "disable" => (SslMode::Disable, Verification::None),
            // As in libpq, a CA that is given is used.
            "allow" | "prefer" if has_roots_file => (SslMode::Prefer, Verification::Ca),
            "require" | "verify-ca" if has_roots_file => (SslMode::Require, Verification::Ca),
            "allow" | "prefer" => (SslMode::Prefer, Verification::None),
            "require" => (SslMode::Require, Verification::None),
            "verify-ca" => bail!("sslmode=verify-ca needs sslrootcert"),
            _ => bail!("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"),
        };
        config.ssl_mode(ssl_mode);
        if config.get_application_name().is_none() {
            config.application_name("fleetwatch");
        }
        if let Some(password) = password {
            config.password(password.trim());
        }
        Ok(Self { config, tls })
    }

    /// Whether a connection that was opened with one will do for the other.
    pub fn differs_at_most_in_password(&self, other: &Self) -> bool {
        self.tls == other.tls
            && self.config.clone().password("") == other.config.clone().password("")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sslmode_means_what_it_does_in_libpq() {
        for (query, mode, verification) in [
            ("", SslMode::Prefer, Verification::None),
            (
                "?sslmode=disable&sslrootcert=ca.pem",
                SslMode::Disable,
                Verification::None,
            ),
            ("?sslmode=require", SslMode::Require, Verification::None),
            (
                "?sslmode=require&sslrootcert=ca.pem",
                SslMode::Require,
                Verification::Ca,
            ),
            (
                "?sslrootcert=ca.pem&sslmode=verify-ca",
                SslMode::Require,
                Verification::Ca,
            ),
            (
                "?sslmode=verify-full&sslrootcert=system",
                SslMode::Require,
                Verification::Full,
            ),
        ] {
            let url =
                DatabaseUrl::parse(&format!("postgresql://me@db/fleet{query}"), None).unwrap();
            assert_eq!(
                (url.config.get_ssl_mode(), url.tls.verification),
                (mode, verification),
                "{query}"
            );
        }
    }

    #[test]
    fn a_password_is_decoded_or_replaced_and_the_other_parameters_stay() {
        let text = "postgres://me:a%40b?c@one,two:6432/fleet?options=-csearch_path%3Dprod&sslmode=disable\r\n";
        let [own, replaced] =
            [None, Some(" a b c \r\n")].map(|password| DatabaseUrl::parse(text, password).unwrap());
        assert_eq!(
            [&own, &replaced].map(|url| url.config.get_password().unwrap()),
            [b"a@b?c", b"a b c"]
        );
        assert_eq!(
            (own.config.get_options(), own.config.get_ports()),
            (Some("-csearch_path=prod"), &[5432, 6432][..])
        );
        assert!(own.differs_at_most_in_password(&replaced));
        assert!(!own.differs_at_most_in_password(
            &DatabaseUrl::parse(&text.replace("fleet", "other"), None).unwrap()
        ));
    }

    #[test]
    fn an_at_sign_in_a_parameter_is_text() {
        let text =
            "postgresql://db/fleet?user=me@corp&sslmode=require&password=p@ss&gssencmode=disable";
        let DatabaseUrl { config, .. } = DatabaseUrl::parse(text, None).unwrap();
        assert_eq!(
            (config.get_user(), config.get_password()),
            (Some("me@corp"), Some(&b"p@ss"[..]))
        );
        assert_eq!(
            (config.get_dbname(), config.get_ssl_mode()),
            (Some("fleet"), SslMode::Require)
        );
    }

    #[test]
    fn an_error_names_the_cause_and_not_the_password() {
        for (url, cause) in [
            ("host=db password=sesame", "begin with postgresql://"),
            ("postgresql://me:open@sesame@db/fleet", "%40"),
            ("postgresql://me:sesame/fleet", "port"),
            ("postgresql://me:sesame@/fleet", "no host"),
            ("postgresql://me@db/fleet?password=open&sesame", "no value"),
            ("postgresql://me@db/fleet?password=open&sesame=x", "%26"),
            ("postgresql://me:sesame@db/fleet?sslmod=require", "sslmod"),
            ("postgresql://me:sesame@db/fleet?sslmode=yes", "verify-full"),
            (
                "postgresql://me:sesame@db/fleet?sslmode=verify-ca",
                "sslrootcert",
            ),
            (
                "postgresql://me:sesame@db/fleet?sslrootcert=system",
                "verify-full",
            ),
            ("postgresql://me@db/fleet\nsesame", "one line"),
        ] {
            let error = format!("{:#}", DatabaseUrl::parse(url, None).err().unwrap());
            assert!(
                error.contains(cause) && !error.contains("sesame"),
                "{url}: {error}"
            );
        }
    }
}
