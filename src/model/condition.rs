use std::{cell::RefCell, cmp::Reverse, hash::BuildHasher, ops::Deref};

use foldhash::fast::FixedState;
use internment::ArcIntern;

use super::{Text, Time};

/// What a condition says. Most of a fleet says the same few things, so these are shared whole.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Statement {
    pub type_: Text,
    /// Free text on a NodePool, so not always `True`, `False` or `Unknown`.
    pub status: Text,
    pub reason: Text,
    pub message: Text,
}

impl Statement {
    /// Interning takes five lookups in tables that all threads share. Remembering the recent ones spares most of them.
    fn shared(type_: &str, status: &str, reason: &str, message: &str) -> ArcIntern<Self> {
        const SLOTS: usize = 1024;
        const LONGEST: usize = 1024;
        thread_local! {
            static RECENT: RefCell<Vec<Option<ArcIntern<Statement>>>> = RefCell::new(vec![None; SLOTS]);
        }
        let parts = [type_, status, reason, message];
        let intern = || {
            let [type_, status, reason, message] = parts.map(Text::from);
            ArcIntern::new(Self { type_, status, reason, message })
        };
        if parts.iter().any(|part| part.len() > LONGEST) {
            return intern();
        }
        RECENT.with_borrow_mut(|recent| {
            let slot = &mut recent[FixedState::default().hash_one(parts) as usize % SLOTS];
            slot.take_if(|known| [&*known.type_, &known.status, &known.reason, &known.message] != parts);
            slot.get_or_insert_with(intern).clone()
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    statement: ArcIntern<Statement>,
    pub changed: Option<Time>,
}

impl Condition {
    pub fn new(type_: &str, status: &str, reason: &str, message: &str, changed: Option<Time>) -> Self {
        Self { statement: Statement::shared(type_, status, reason, message), changed }
    }

    /// `None` for `Unknown` and for any odd status.
    pub fn truth(&self) -> Option<bool> {
        match self.status.as_str() {
            "True" => Some(true),
            "False" => Some(false),
            _ => None,
        }
    }

    /// The status as one of three values, fit for a label.
    pub fn status_label(&self) -> &'static str {
        match self.truth() {
            Some(true) => "True",
            Some(false) => "False",
            None => "Unknown",
        }
    }

    /// A NodePool joins its machines' reasons with commas.
    pub fn reasons(&self) -> impl Iterator<Item = &str> {
        self.reason.split(',').map(str::trim).filter(|part| !part.is_empty())
    }
}

impl Deref for Condition {
    type Target = Statement;

    fn deref(&self) -> &Statement {
        &self.statement
    }
}

/// An object's conditions: one of each type, sorted by type.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conditions(Box<[Condition]>);

impl Conditions {
    /// How much text they hold, were none of it shared.
    pub fn bytes(&self) -> usize {
        self.iter().map(|each| each.type_.len() + each.status.len() + each.reason.len() + each.message.len()).sum()
    }

    pub fn get(&self, type_: &str) -> Option<&Condition> {
        let at = self.0.binary_search_by(|each| each.type_.as_str().cmp(type_)).ok()?;
        self.0.get(at)
    }

    pub fn get_index(&self, at: usize) -> Option<&Condition> {
        self.0.get(at)
    }

    pub fn truth(&self, type_: &str) -> Option<bool> {
        self.get(type_)?.truth()
    }
}

impl FromIterator<Condition> for Conditions {
    /// Of two with one type the later transition wins, and their content breaks a tie: order never matters.
    fn from_iter<I: IntoIterator<Item = Condition>>(conditions: I) -> Self {
        fn order(condition: &Condition) -> (&Text, Reverse<Option<Time>>, &Statement) {
            (&condition.type_, Reverse(condition.changed), condition)
        }
        let mut all: Vec<_> = conditions.into_iter().filter(|each| !each.type_.is_empty()).collect();
        all.sort_unstable_by(|a, b| order(a).cmp(&order(b)));
        all.dedup_by(|later, kept| later.type_ == kept.type_);
        Self(all.into())
    }
}

impl Deref for Conditions {
    type Target = [Condition];

    fn deref(&self) -> &[Condition] {
        &self.0
    }
}
