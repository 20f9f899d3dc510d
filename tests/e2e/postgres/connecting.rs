//! TLS and passwords.

use rcgen::SanType;

use super::{await_connected, await_refused, fleet::Fleet};
use crate::support::{Authority, Daemon, Postgres, Scratch, eventually, finish, fleetwatch};

#[test]
fn each_sslmode_checks_what_libpq_checks() {
    let mut postgres = Postgres::start();
    let fleet = Fleet::new(1, &["oak"]);
    let files = Scratch::new();
    let mut databases = (0..).map(|number| format!("history{number}"));
    // The outcome is whether the connections are encrypted, or else a word of the error.
    let mut check = |postgres: &Postgres, host: &str, query: &str, outcome: Result<&str, &str>| {
        println!("{host}?{query}");
        let name = databases.next().unwrap();
        let url = postgres
            .create_database(&name)
            .replace("127.0.0.1", host)
            .replace("sslmode=disable", query);
        let daemon = fleet.daemon(&["--database-url", &url]);
        match outcome {
            Ok(_) => await_connected(&daemon),
            Err(reason) => await_refused(&daemon, reason),
        }
        let sessions =
            format!("pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = '{name}'");
        assert_eq!(
            postgres.sql("postgres", &format!("SELECT DISTINCT ssl FROM {sessions}")),
            outcome.unwrap_or("")
        );
    };
    let plain = Ok("f");
    let encrypted = Ok("t");
    check(&postgres, "127.0.0.1", "sslmode=prefer", plain);
    check(&postgres, "127.0.0.1", "sslmode=require", Err("TLS"));

    let authority = Authority::new();
    let names = vec![SanType::DnsName("localhost".try_into().unwrap())];
    let server = authority.issue_with("database", |params| params.subject_alt_names = names);
    postgres.enable_tls(&server.certificate, &server.key);
    let ca = files.write("ca.crt", authority.pem());
    let other_ca = files.write("other.crt", Authority::new().pem());
    for (host, query, outcome) in [
        ("127.0.0.1", "sslmode=disable".to_owned(), plain),
        ("127.0.0.1", String::new(), encrypted),
        ("127.0.0.1", "sslmode=require".to_owned(), encrypted),
        (
            "127.0.0.1",
            format!("sslmode=require&sslrootcert={other_ca}"),
            Err("certificate"),
        ),
        (
            "127.0.0.1",
            format!("sslmode=verify-ca&sslrootcert={ca}"),
            encrypted,
        ),
        (
            "localhost",
            format!("sslmode=verify-ca&sslrootcert={other_ca}"),
            Err("certificate"),
        ),
        (
            "localhost",
            format!("sslmode=verify-full&sslrootcert={ca}"),
            encrypted,
        ),
        (
            "127.0.0.1",
            format!("sslmode=verify-full&sslrootcert={ca}"),
            Err("certificate"),
        ),
        (
            "localhost",
            format!("sslmode=verify-full&sslrootcert={other_ca}"),
            Err("certificate"),
        ),
        (
            "localhost",
            "sslmode=verify-full".to_owned(),
            Err("certificate"),
        ),
    ] {
        check(&postgres, host, &query, outcome);
    }
}

#[test]
fn a_client_certificate_can_replace_the_password() {
    let mut postgres = Postgres::start();
    let fleet = Fleet::new(1, &["oak"]);
    let files = Scratch::new();
    let authority = Authority::new();
    let server = authority.issue("database");
    let client = authority.issue("history");
    postgres.create_database("history");
    postgres.enable_tls(&server.certificate, &server.key);
    postgres.require_client_certificate("history", &authority.pem());
    let ca = files.write("ca.crt", authority.pem());
    let url = format!(
        "postgresql://history@127.0.0.1:{}/history?sslmode=verify-full&sslrootcert={ca}",
        postgres.port
    );
    await_refused(
        &fleet.daemon(&["--database-url", &url]),
        "client certificate",
    );
    let certificate = files.write("tls.crt", client.certificate);
    let key = files.write("tls.key", client.key);
    await_connected(&fleet.daemon(&[
        "--database-url",
        &format!("{url}&sslcert={certificate}&sslkey={key}"),
    ]));
}

/// Every password here has the word `secret` in it.
#[test]
fn the_password_and_the_url_rotate_and_are_never_shown() {
    let postgres = Postgres::start();
    let files = Scratch::new();
    let assert_hidden = |daemon: &Daemon| {
        let paths = [
            "/metrics",
            "/api/v1/fleet",
            "/api/v1/events",
            "/api/v1/availability",
            "/api/v1/incidents",
        ];
        for text in paths
            .map(|path| daemon.get(path).text())
            .into_iter()
            .chain([daemon.logs(), daemon.stdout()])
        {
            assert!(!text.contains("secret"), "{text}");
        }
    };
    for (name, in_url) in [("in_url", true), ("in_file", false)] {
        let fleet = Fleet::new(1, &["oak"]);
        let url = postgres.create_database(name);
        let store = |password: &str| {
            let encoded =
                percent_encoding::utf8_percent_encode(password, percent_encoding::NON_ALPHANUMERIC);
            let userinfo = if in_url {
                format!(":{encoded}")
            } else {
                String::new()
            };
            files.write(
                "url",
                url.replace(&format!(":{}", postgres.password), &userinfo) + "\n",
            );
            files.write("password", format!("{password}\n"));
        };
        store(&postgres.password);
        let mut command = fleetwatch(&["run", "--database-url-file", &files.join("url")]);
        command.args([
            "--spoke-kubeconfig",
            &files.write("spokes", fleet.simulator.kubeconfig()),
        ]);
        if !in_url {
            command.args(["--database-password-file", &files.join("password")]);
        }
        let daemon = Daemon::spawn(command.env("RUST_LOG", "trace")).ready();
        fleet.flip("oak", [&daemon]);
        await_connected(&daemon);

        let rotated = "new secret@/:?&%#";
        postgres.sql(
            "postgres",
            &format!("ALTER ROLE {name} PASSWORD '{rotated}'"),
        );
        eventually("a new connection is refused", || {
            postgres.sql(
                "postgres",
                &format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{name}'"),
            );
            daemon.logs().contains("password authentication failed")
        });
        await_refused(&daemon, "password authentication failed");
        fleet.flip("oak", [&daemon]);
        assert_hidden(&daemon);

        store(rotated);
        await_connected(&daemon);
        fleet.await_recorded(&daemon);
        assert_hidden(&daemon);
    }
}

#[test]
fn a_malformed_url_is_refused_and_not_repeated() {
    let fleet = Fleet::new(1, &["oak"]);
    let files = Scratch::new();
    let spokes = files.write("spokes", fleet.simulator.kubeconfig());
    let run = ["run", "--listen=127.0.0.1:0", "--spoke-kubeconfig", &spokes];
    let port = crate::support::free_port();
    for url in [
        format!("mysql://history:secret@127.0.0.1:{port}/history"),
        "postgres://history:secret@127.0.0.1:port/history".to_owned(),
        format!("postgres://history:secret@127.0.0.1:{port}/history?sslmode=sometimes"),
        format!("postgres://history:secret@127.0.0.1:{port}/history?colour=red"),
    ] {
        for command in [&run[..], &["history", "import", &files.join("")]] {
            for flag in [
                ["--database-url", &url],
                ["--database-url-file", &files.write("url", &url)],
            ] {
                let refusal = finish(fleetwatch(command).args(flag), "");
                assert!(
                    refusal.code == Some(2) && !format!("{refusal:?}").contains("secret"),
                    "{url}: {refusal:?}"
                );
            }
        }
        for misplaced in [
            &["--database-url-file", &url][..],
            &["--database-url-file=-", "--database-password-file=secret"],
            &[&url],
        ] {
            let refusal = finish(fleetwatch(&run).args(misplaced), "");
            assert!(
                refusal.code == Some(2) && !format!("{refusal:?}").contains(":secret"),
                "{url}: {refusal:?}"
            );
            assert!(!refusal.stderr.contains("read secret"), "{refusal:?}");
        }
        let help = finish(
            fleetwatch(&["run", "--help"]).env("FLEETWATCH_DATABASE_URL", &url),
            "",
        )
        .success();
        assert!(!help.contains(":secret@"), "{help}");
    }
}
