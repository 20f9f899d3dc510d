//! A PostgreSQL server of the test's own, on a free loopback port.
//!
//! Unit tests and the benchmark include this file too, so it uses nothing else of `support`.

#![allow(
    dead_code,
    reason = "each program that includes this file uses only a part"
)]

use std::{
    collections::BTreeSet,
    env, fs,
    hash::{BuildHasher, RandomState},
    io::{self, BufRead, BufReader, Read},
    net::TcpListener,
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

/// It stops, and its files are removed, when it is dropped. If the test fails, the end of its log is shown.
pub struct Postgres {
    pub port: u16,
    /// Of the superuser, and of every role that [`Self::create_database`] makes.
    pub password: String,
    settings: Vec<String>,
    server: Option<Child>,
    directory: TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// A server with these settings too, such as `fsync=on`.
    pub fn start_with(settings: &[&str]) -> Self {
        let defaults = [
            "listen_addresses=127.0.0.1",
            "unix_socket_directories=",
            "fsync=off",
        ];
        let settings = defaults
            .iter()
            .chain(settings)
            .map(|&setting| setting.to_owned())
            .collect();
        let directory = tempfile::tempdir().unwrap();
        let password = format!("secret{:016x}", random());
        give_to_server(directory.path());
        let mut postgres = Self {
            port: free_port(),
            password,
            settings,
            server: None,
            directory,
        };
        postgres.write("password", &postgres.password);
        let flags = "--pgdata=data --username=postgres --pwfile=password --auth=scram-sha-256 --locale=C --no-sync";
        run(postgres
            .as_server(program("initdb"))
            .args(flags.split(' '))
            .arg("--encoding=UTF8"));
        postgres.restart();
        postgres
    }

    /// Makes a database, and a role of the same name that owns it and has no other privilege. Returns its URL.
    ///
    /// Text sorts as in English and not by bytes, as it does in most databases in production.
    pub fn create_database(&self, name: &str) -> String {
        self.sql(
            "postgres",
            &format!(r#"CREATE ROLE "{name}" LOGIN PASSWORD '{}'"#, self.password),
        );
        let locale = "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'";
        self.sql(
            "postgres",
            &format!(r#"CREATE DATABASE "{name}" OWNER "{name}" {locale}"#),
        );
        self.url(name)
    }

    /// The URL that [`Self::create_database`] returned.
    pub fn url(&self, name: &str) -> String {
        format!(
            "postgres://{name}:{}@127.0.0.1:{}/{name}?sslmode=disable",
            self.password, self.port
        )
    }

    /// Runs SQL as the superuser. Returns a line for each row, with `|` between columns and no final newline.
    #[track_caller]
    pub fn sql(&self, database: &str, text: &str) -> String {
        run(self.psql(database).args(["--command", text]))
            .trim_end_matches('\n')
            .to_owned()
    }

    /// The database as plain SQL with no owners, which any psql restores.
    pub fn dump(&self, database: &str) -> String {
        let mut pg_dump = self.as_server(program("pg_dump"));
        let dump = run(pg_dump.args(["--no-owner", "--no-privileges", &self.url(database)]));
        // Only the newest patch releases of psql know `\restrict` and `\unrestrict`.
        let is_portable =
            |line: &&str| !line.starts_with("\\restrict") && !line.starts_with("\\unrestrict");
        dump.split_inclusive('\n').filter(is_portable).collect()
    }

    /// Makes a database as [`Self::create_database`] does, and restores a dump as its owner. Returns its URL.
    pub fn restore(&self, name: &str, dump: &str) -> String {
        let url = self.create_database(name);
        self.write("dump.sql", dump);
        let mut psql = self.as_server(program("psql"));
        run(psql.args([
            "--no-psqlrc",
            "--set=ON_ERROR_STOP=1",
            "--file=dump.sql",
            &url,
        ]));
        url
    }

    /// Shuts down cleanly, which ends every session.
    pub fn stop(&mut self) {
        self.end(Signal::INT);
    }

    /// Starts on the same port, after a stop if it is running, and waits until it answers.
    pub fn restart(&mut self) {
        self.stop();
        let log = fs::File::options()
            .create(true)
            .append(true)
            .open(self.path("log"))
            .unwrap();
        let mut command = self.as_server(program("postgres"));
        command
            .args(["-D", "data", "-p", &self.port.to_string()])
            .stdout(Stdio::null())
            .stderr(log);
        self.server = Some(
            command
                .args(self.settings.iter().flat_map(|setting| ["-c", setting]))
                .spawn()
                .unwrap(),
        );
        let deadline = Instant::now() + Duration::from_secs(90);
        while !self
            .psql("postgres")
            .arg("--command=")
            .output()
            .unwrap()
            .status
            .success()
        {
            assert!(
                self.server.as_mut().unwrap().try_wait().unwrap().is_none(),
                "PostgreSQL ended at its start"
            );
            assert!(
                Instant::now() < deadline,
                "gave up waiting until PostgreSQL answers"
            );
            thread::sleep(Duration::from_millis(50));
        }
    }

    /// Suspends every process of the server. Connections stay open and new ones are accepted, but nothing answers.
    pub fn freeze(&self) {
        self.signal_all(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.signal_all(Signal::CONT);
    }

    /// Restarts with TLS. The certificate and the key are PEM text. Connections without TLS still work.
    pub fn enable_tls(&mut self, certificate: &str, key: &str) {
        self.write("data/server.crt", certificate);
        self.write("data/server.key", key);
        self.settings.push("ssl=on".into());
        self.restart();
    }

    /// Restarts, and lets this role in only over TLS, with a certificate for its name from this CA and no password.
    pub fn require_client_certificate(&mut self, role: &str, ca: &str) {
        self.write("data/client-ca.crt", ca);
        let others = fs::read_to_string(self.path("data/pg_hba.conf")).unwrap();
        self.write(
            "data/pg_hba.conf",
            &format!("hostssl all {role} all cert\nhost all {role} all reject\n{others}"),
        );
        self.settings.push("ssl_ca_file=client-ca.crt".into());
        self.restart();
    }

    /// Puts the tables that this database gets from here on onto a file system of 32 MiB, which a test can fill.
    ///
    /// It is a tmpfs in a user and mount namespace of its own, so it needs no root and never outlives the test.
    pub fn small_disk(&self, database: &str) -> SmallDisk {
        let mount_point = self.path(&format!("disk-{database}"));
        let script = r#"mkdir "$0" && mount -t tmpfs -o size=32m,mode=700 tmpfs "$0" && echo mounted && exec cat"#;
        let mut command = self.as_server("unshare".into());
        command
            .args(["--map-root-user", "--mount", "sh", "-c", script])
            .arg(&mount_point);
        let mut holder = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("cannot run unshare");
        let mounted = BufReader::new(holder.stdout.take().unwrap())
            .lines()
            .next()
            .is_some();
        let disk = SmallDisk {
            path: format!("/proc/{}/root{}", holder.id(), mount_point.display()).into(),
            holder,
        };
        assert!(
            mounted,
            "cannot mount a tmpfs: this test needs Linux with unprivileged user namespaces"
        );
        let location = disk.path.display();
        self.sql(
            "postgres",
            &format!(r#"CREATE TABLESPACE "{database}" OWNER "{database}" LOCATION '{location}'"#),
        );
        self.sql(
            "postgres",
            &format!(r#"ALTER DATABASE "{database}" SET default_tablespace = "{database}""#),
        );
        run(self
            .as_server("touch".into())
            .arg(disk.path.join("ballast")));
        disk
    }

    pub fn logs(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path("log")).unwrap_or_default()).into_owned()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn write(&self, name: &str, content: &str) {
        let path = self.path(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        give_to_server(&path);
    }

    /// A command that runs as the server's user, in its directory, with none of the developer's `PG*` variables.
    fn as_server(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(env::var_os("PATH").map(|path| ("PATH", path)));
        command
            .current_dir(self.directory.path())
            .stdin(Stdio::null());
        if let Some(id) = server_user() {
            command.uid(id).gid(id);
        }
        command
    }

    fn psql(&self, database: &str) -> Command {
        let mut psql = self.as_server(program("psql"));
        psql.args([
            "--no-psqlrc",
            "--quiet",
            "--no-align",
            "--tuples-only",
            "--host=127.0.0.1",
            "--username=postgres",
        ]);
        psql.args(["--port", &self.port.to_string(), "--dbname", database]);
        psql.envs([
            ("PGPASSWORD", self.password.as_str()),
            ("PGSSLMODE", "disable"),
            ("PGCLIENTENCODING", "UTF8"),
        ]);
        psql
    }

    /// Each child of the postmaster leads a process group of its own, so one signal cannot reach them all.
    fn signal_all(&self, signal: Signal) {
        let Some(postmaster) = self.server.as_ref().map(Pid::from_child) else {
            return;
        };
        _ = kill_process(postmaster, signal);
        let parent = format!("\nPPid:\t{}\n", postmaster.as_raw_nonzero());
        for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
            if let Some(pid) = entry
                .file_name()
                .to_str()
                .and_then(|name| Pid::from_raw(name.parse().ok()?))
                && fs::read_to_string(entry.path().join("status"))
                    .is_ok_and(|status| status.contains(&parent))
            {
                _ = kill_process(pid, signal);
            }
        }
    }

    fn end(&mut self, signal: Signal) {
        self.thaw();
        if let Some(mut server) = self.server.take() {
            _ = kill_process(Pid::from_child(&server), signal);
            _ = server.wait();
        }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if thread::panicking() {
            let logs = self.logs();
            let lines: Vec<_> = logs.lines().collect();
            eprintln!(
                "--- postgres (port {})\n{}",
                self.port,
                lines[lines.len().saturating_sub(25)..].join("\n")
            );
        }
        self.end(Signal::QUIT);
    }
}

/// See [`Postgres::small_disk`]. The tables on it are gone when it is dropped.
pub struct SmallDisk {
    path: PathBuf,
    /// Keeps the mount namespace alive until its stdin is closed.
    holder: Child,
}

impl SmallDisk {
    /// Takes all free space. PostgreSQL then fails with SQLSTATE 53100 as soon as a table or an index must grow.
    pub fn fill(&self) {
        let error =
            io::copy(&mut io::repeat(0).take(1 << 30), &mut self.empty_ballast()).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
    }

    pub fn free(&self) {
        self.empty_ballast();
    }

    fn empty_ballast(&self) -> fs::File {
        fs::File::options()
            .write(true)
            .truncate(true)
            .open(self.path.join("ballast"))
            .unwrap()
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        _ = self.holder.wait();
    }
}

/// PostgreSQL refuses to run as root, so root runs it as `nobody`.
fn server_user() -> Option<u32> {
    geteuid().is_root().then_some(65534)
}

fn give_to_server(path: &Path) {
    chown(path, server_user(), server_user()).unwrap();
}

/// A program of the newest PostgreSQL where Debian installs it, or else of the one on `PATH`.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten();
    let debian: BTreeSet<_> = versions.map(|version| version.path().join("bin")).collect();
    let path = env::var_os("PATH").unwrap_or_default();
    let found = debian
        .into_iter()
        .rev()
        .chain(env::split_paths(&path))
        .find(|bin| bin.join("initdb").is_file());
    found
        .expect("PostgreSQL's initdb is missing: run scripts/tools to install it")
        .join(name)
}

/// Below the ports that the kernel and the rest of `support` pick, so it stays free while the server is stopped.
fn free_port() -> u16 {
    static TAKEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let mut candidates = std::iter::repeat_with(|| 7_000 + (random() % 4_000) as u16);
    candidates
        .find(|&port| {
            TAKEN.lock().unwrap().insert(port) && TcpListener::bind(("127.0.0.1", port)).is_ok()
        })
        .unwrap()
}

fn random() -> u64 {
    RandomState::new().hash_one(())
}

#[track_caller]
fn run(command: &mut Command) -> String {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot start {program}: {error}"));
    assert!(
        output.status.success(),
        "{program} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}
