//! Which proxy leads to a server.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use percent_encoding::percent_decode_str;

use crate::model::Failure;

#[derive(Clone, PartialEq)]
pub struct Proxy {
    /// Without a password.
    pub url: Uri,
    pub username_and_password: Option<(String, String)>,
    /// Whether it is used only when there is no direct connection.
    pub is_fallback: bool,
}

impl Proxy {
    /// `proxy-url`, or else the proxy that the environment's variables name.
    pub fn for_server(
        server: &Uri,
        proxy_url: Option<&str>,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, Failure> {
        if let Some(url) = proxy_url.filter(|url| !url.is_empty()) {
            return Self::parse(url).map(Some);
        }
        let variable = |name: &str| {
            [name, &name.to_lowercase()]
                .into_iter()
                .find_map(|name| environment(name).filter(|set| !set.is_empty()))
        };
        if is_exempt(server, &variable("NO_PROXY").unwrap_or_default()) {
            return Ok(None);
        }
        // kubectl never takes a variable's proxy to loopback, and always takes it to other plain HTTP servers. Earlier
        // releases did the opposite of both. Trying the direct connection first serves either setup.
        let fallback = |name| {
            Some(Self {
                is_fallback: true,
                ..Self::parse(&variable(name)?).ok()?
            })
        };
        match (server.scheme_str() == Some("https"), is_loopback(server)) {
            (true, false) => variable("HTTPS_PROXY")
                .map(|url| Self::parse(&url))
                .transpose(),
            (true, true) => Ok(fallback("HTTPS_PROXY")),
            (false, false) => Ok(fallback("HTTP_PROXY")),
            (false, true) => Ok(None),
        }
    }

    /// No error quotes the URL, which may hold a password.
    fn parse(text: &str) -> Result<Self, Failure> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let (scheme, default_port) = match scheme.to_lowercase().as_str() {
            "http" => ("http", 80),
            "https" => ("https", 443),
            // Names are resolved by the proxy with either.
            "socks5" | "socks5h" => ("socks5", 1080),
            _ => {
                return Err(Failure::config(
                    "the proxy's URL must begin with http, https or socks5",
                ));
            }
        };
        let (userinfo, address) = rest
            .rsplit_once('@')
            .map_or((None, rest), |(user, address)| (Some(user), address));
        let with_port = |url: Uri| {
            format!(
                "{scheme}://{}:{}",
                url.host()?,
                url.port_u16().unwrap_or(default_port)
            )
            .parse()
            .ok()
        };
        let url = format!("{scheme}://{address}")
            .parse()
            .ok()
            .and_then(with_port);
        let decode = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let pair = userinfo.map(|userinfo| userinfo.split_once(':').unwrap_or((userinfo, "")));
        Ok(Self {
            url: url.ok_or_else(|| Failure::config("proxy-url or HTTPS_PROXY is not a URL"))?,
            username_and_password: pair
                .map(|(username, password)| (decode(username), decode(password))),
            is_fallback: false,
        })
    }

    pub fn is_socks(&self) -> bool {
        self.url.scheme_str() == Some("socks5")
    }

    pub fn uses_tls(&self) -> bool {
        self.url.scheme_str() == Some("https")
    }
}

pub fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost")
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}

/// hyper's matcher knows domains and networks. Go also takes a port, and a star.
fn is_exempt(url: &Uri, no_proxy: &str) -> bool {
    let port = format!(
        ":{}",
        url.port_u16()
            .unwrap_or(if url.scheme_str() == Some("https") {
                443
            } else {
                80
            })
    );
    no_proxy
        .split(',')
        .map(str::trim)
        .filter(|entry| !entry.is_empty())
        .any(|entry| {
            let host = entry
                .strip_suffix(&port)
                .unwrap_or(entry)
                .trim_start_matches('*')
                .trim_matches(['[', ']']);
            entry == "*"
                || Matcher::builder()
                    .all("http://proxy")
                    .no(host)
                    .build()
                    .intercept(url)
                    .is_none()
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_takes_what_go_takes_and_passes_over_the_rest() {
        let exempts = |url: &str, list| is_exempt(&url.parse().unwrap(), list);
        for list in [
            "*",
            "example.com",
            ".example.com",
            "*.example.com",
            "<local>, api.example.com:6443,",
        ] {
            assert!(exempts("https://api.example.com:6443", list), "{list}");
        }
        for list in ["", ",", "ample.com", "api.example.com:443", "10.0.0.0/33"] {
            assert!(!exempts("https://api.example.com:6443", list), "{list}");
        }
        assert!(
            exempts("https://10.1.2.3", "10.0.0.0/8")
                && exempts("https://[fd00::1]:6443", "[fd00::1]:6443")
        );
    }

    #[test]
    fn the_variable_follows_the_scheme_and_loopback_is_tried_directly() {
        let environment = |name: &str| match name {
            "https_proxy" => Some("socks5h://secure".into()),
            "HTTP_PROXY" => Some("plain:3128".into()),
            _ => None,
        };
        for (server, proxy_url, expected) in [
            (
                "https://api.example.com",
                None,
                Some(("socks5://secure:1080/", false)),
            ),
            (
                "https://[::1]:6443",
                None,
                Some(("socks5://secure:1080/", true)),
            ),
            (
                "http://api.example.com",
                None,
                Some(("http://plain:3128/", true)),
            ),
            ("http://localhost:8001", None, None),
            (
                "https://localhost",
                Some("https://own"),
                Some(("https://own:443/", false)),
            ),
        ] {
            let proxy =
                Proxy::for_server(&server.parse().unwrap(), proxy_url, environment).unwrap();
            let found = proxy.map(|proxy| (proxy.url.to_string(), proxy.is_fallback));
            assert_eq!(
                found,
                expected.map(|(url, is_fallback)| (url.into(), is_fallback)),
                "{server}"
            );
        }
    }

    #[test]
    fn a_password_is_unescaped_and_kept_out_of_the_url() {
        let proxy = Proxy::parse("http://corp%5Cme:p@ss%3A:word@proxy:3128/").unwrap();
        assert_eq!(proxy.url, "http://proxy:3128/");
        assert_eq!(
            proxy.username_and_password,
            Some((r"corp\me".into(), "p@ss::word".into()))
        );
    }
}
