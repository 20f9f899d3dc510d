//! History in a real PostgreSQL, with `fsync` on and otherwise default settings.

mod load;

use std::time::Instant;

use jiff::Timestamp;

use crate::{
    reports::{self, directory, past::Past},
    row,
    support::{Postgres, Scratch, fleetwatch},
};

const DATABASE: &str = "fleetwatch";

pub fn measure(clusters: usize, events_per_second: usize) {
    for copies in [1, 2] {
        load::measure(clusters, events_per_second, copies);
    }
    imported_reports(clusters);
}

/// A server of its own, so that nothing is left of an earlier load, and its database's URL.
fn start() -> (Postgres, String) {
    let postgres = Postgres::start_with(&["fsync=on"]);
    let url = postgres.create_database(DATABASE);
    (postgres, url)
}

fn number(postgres: &Postgres, expression: &str) -> f64 {
    postgres
        .sql(DATABASE, &format!("SELECT {expression}"))
        .parse()
        .unwrap()
}

fn database_bytes(postgres: &Postgres) -> f64 {
    number(postgres, "pg_database_size(current_database())")
}

fn in_words(copies: usize) -> &'static str {
    ["one copy", "two copies"][copies - 1]
}

fn imported_reports(clusters: usize) {
    let (postgres, url) = start();
    let state = Scratch::new();
    let past = Past::generate(clusters, Timestamp::now().as_millisecond());
    directory::write(&state.join("history.db"), &past);
    for copies in [1, 2] {
        let began = Instant::now();
        let import = fleetwatch(&["history", "import", "--database-url", &url, &state.join("")])
            .output()
            .unwrap();
        assert!(import.status.success(), "{import:?}");
        let seconds = began.elapsed().as_secs_f64();
        let megabytes = database_bytes(&postgres) / 1e6;
        let intervals = past.intervals.len();
        assert_eq!(
            number(&postgres, "count(*) FROM intervals"),
            (copies * intervals) as f64
        );
        let what = format!(
            "400 days of {clusters} clusters and their pools in PostgreSQL, {}",
            in_words(copies)
        );
        let result =
            format!("{megabytes:.0} MB; {seconds:.0} s to import a copy of {intervals} intervals");
        row(&what, result, None, "", None);
        reports::measure_reads(&past, &["--database-url", &url]);

        // A history that began at another time is imported as another copy.
        let file = rusqlite::Connection::open(state.join("history.db")).unwrap();
        file.execute("UPDATE extent SET began = began + 1", [])
            .unwrap();
    }
}
