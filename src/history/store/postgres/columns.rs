//! The model's types as PostgreSQL values.

use std::{borrow::Cow, error::Error};

use bytes::BytesMut;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::{
    history::{ChangeKind, Serial},
    model::{InternedString, Kind, SpokeName, Time},
};

type Converted<T> = Result<T, Box<dyn Error + Send + Sync>>;

macro_rules! column {
    ($type:ty as $stored:ty, |$own:ident| $write:expr, |$value:ident| $read:expr) => {
        impl ToSql for $type {
            fn to_sql(&self, type_: &Type, out: &mut BytesMut) -> Converted<IsNull> {
                let $own = self;
                $write.to_sql(type_, out)
            }

            fn accepts(type_: &Type) -> bool {
                <$stored as ToSql>::accepts(type_)
            }

            to_sql_checked!();
        }

        impl FromSql<'_> for $type {
            fn from_sql(type_: &Type, raw: &[u8]) -> Converted<Self> {
                let $value = <$stored>::from_sql(type_, raw)?;
                Ok($read)
            }

            fn accepts(type_: &Type) -> bool {
                <$stored as FromSql>::accepts(type_)
            }
        }
    };
}

column!(InternedString as &str, |text| without_nul(text), |text| {
    text.into()
});
column!(SpokeName as &str, |name| without_nul(name), |text| text
    .into());
column!(Serial as i64, |serial| serial.0, |number| Self(number));
column!(
    Time as i64,
    |time| i64::try_from(time.millis())?,
    |millis| Self::from_millis(millis.try_into()?)
);
column!(Kind as &str, |kind| kind.as_str(), |text| text.parse()?);
column!(ChangeKind as &str, |kind| kind.as_str(), |text| text
    .parse()?);

/// PostgreSQL refuses text with a NUL in it, and a condition's message can have one.
fn without_nul(text: &str) -> Cow<'_, str> {
    if text.contains('\0') {
        text.replace('\0', "\u{fffd}").into()
    } else {
        text.into()
    }
}
