//! The model's types as SQLite values.

use rusqlite::{
    Result, ToSql,
    types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef},
};

use crate::{
    history::{ChangeKind, Serial},
    model::{InternedString, Kind, SpokeName, Time},
};

macro_rules! column {
    ($type:ty, |$own:ident| $write:expr, |$value:ident| $read:expr) => {
        impl ToSql for $type {
            fn to_sql(&self, assign: Assign<'_>) -> Result<()> {
                let $own = self;
                $write.to_sql(assign)
            }
        }

        impl FromSql for $type {
            fn column_result($value: ValueRef<'_>) -> FromSqlResult<Self> {
                $read
            }
        }
    };
}

column!(InternedString, |text| text.as_str(), |value| value
    .as_str()
    .map(Self::from));
column!(SpokeName, |name| name.as_str(), |value| value
    .as_str()
    .map(Self::from));
column!(Serial, |serial| serial.0, |value| value.as_i64().map(Self));
column!(Time, |time| time.millis().cast_signed(), |value| value
    .as_i64()
    .map(|n| Self::from_millis(n.cast_unsigned())));
column!(Kind, |kind| kind.as_str(), |value| value
    .as_str()?
    .parse()
    .map_err(|_| FromSqlError::InvalidType));
column!(ChangeKind, |kind| kind.as_str(), |value| value
    .as_str()?
    .parse()
    .map_err(|_| FromSqlError::InvalidType));
