//! Bearer tokens, read from files and requests and sent as headers.

use std::path::Path;

use anyhow::{Result, ensure};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{HeaderMap, HeaderValue, header::AUTHORIZATION};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::model::Time;
use crate::reload::Reloaded;

/// Never empty, and always valid as a header value.
#[derive(Clone, Debug)]
pub struct Token(SecretString);

impl Token {
    pub fn new(text: &[u8]) -> Result<Self> {
        let text = text.trim_ascii();
        ensure!(!text.is_empty(), "the token is empty");
        ensure!(
            text.iter().all(|byte| matches!(byte, b' '..=b'~')),
            "the token must be one line of printable ASCII"
        );
        Ok(Self(str::from_utf8(text)?.into()))
    }

    pub fn presented(headers: &HeaderMap) -> Option<Self> {
        let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        scheme
            .eq_ignore_ascii_case("bearer")
            .then(|| Self::new(token.as_bytes()).ok())?
    }

    pub fn header(&self) -> Result<HeaderValue, http::Error> {
        let mut value = HeaderValue::try_from(format!("Bearer {}", self.expose()))?;
        value.set_sensitive(true);
        Ok(value)
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    pub fn digest(&self) -> [u8; 32] {
        Sha256::digest(self.expose()).into()
    }

    /// The `exp` claim, if the token is a JWT. The signature is not checked, so use it only to shorten a lifetime.
    pub fn expiry(&self) -> Option<Time> {
        let claims = BASE64_URL_SAFE_NO_PAD
            .decode(self.expose().split('.').nth(1)?.trim_end_matches('='))
            .ok()?;
        let seconds = serde_json::from_slice::<serde_json::Value>(&claims).ok()?["exp"].as_f64()?;
        Some(Time::from_millis((seconds * 1000.0) as u64))
    }

    /// Compares digests, so that the time taken reveals neither a prefix nor the length.
    pub fn matches(&self, other: &Self) -> bool {
        self.digest().ct_eq(&other.digest()).into()
    }
}

/// Where a token comes from.
#[derive(Clone)]
pub enum TokenSource {
    File(Reloaded<Token>),
    Fixed(Token),
}

impl TokenSource {
    pub fn file(path: &Path) -> Result<Self> {
        Ok(Self::File(Reloaded::open([path], |[text]| {
            Token::new(text.as_bytes())
        })?))
    }

    pub fn current(&self) -> Token {
        match self {
            Self::File(file) => file.current(),
            Self::Fixed(token) => token.clone(),
        }
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn jwt(claims: &str) -> String {
        format!("header.{}.signature", BASE64_URL_SAFE_NO_PAD.encode(claims))
    }

    #[test]
    fn only_a_jwt_with_an_exp_claim_expires() {
        let expiry = |text: &str| {
            Token::new(text.as_bytes())
                .unwrap()
                .expiry()
                .map(Time::millis)
        };
        assert_eq!(
            expiry(&jwt(r#"{"exp": 1800000000}"#)),
            Some(1_800_000_000_000)
        );
        assert_eq!(
            expiry(&jwt(r#"{"exp": 1800000000.5}"#)),
            Some(1_800_000_000_500)
        );
        for text in ["sesame", "abcdef.0123456789abcdef", &jwt("{}"), &jwt("[]")] {
            assert_eq!(expiry(text), None, "{text}");
        }
    }

    fn accepts(header: &'static str) -> bool {
        let headers = [(AUTHORIZATION, HeaderValue::from_static(header))]
            .into_iter()
            .collect::<HeaderMap>();
        let expected = Token::new(b" sesame\n").unwrap();
        Token::presented(&headers).is_some_and(|token| token.matches(&expected))
    }

    #[test]
    fn only_the_whole_token_under_the_bearer_scheme_matches() {
        for header in ["Bearer sesame", "bearer  sesame"] {
            assert!(accepts(header), "{header}");
        }
        for header in [
            "sesame",
            "Basic sesame",
            "Bearer sesam",
            "Bearer sesames",
            "Bearer ",
            "",
        ] {
            assert!(!accepts(header), "{header}");
        }
    }

    #[test]
    fn a_token_that_cannot_be_sent_is_refused_without_being_quoted() {
        for text in ["", " \n", "sesame\nsesame", "sesamé"] {
            let error = Token::new(text.as_bytes()).unwrap_err();
            assert!(!error.to_string().contains("sesam"), "{error}");
        }
    }
}
