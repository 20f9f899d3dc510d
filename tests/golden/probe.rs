//! Asks one daemon, through its API or a command, and notes the facts.

use crate::{
    Facts,
    normalise::Period,
    support::{Build, Daemon, finish, objects},
};

pub struct Probe<'a> {
    build: &'a Build,
    daemon: &'a Daemon,
    period: Period,
    kubeconfig: Option<String>,
    pub facts: Facts,
}

impl<'a> Probe<'a> {
    pub fn new(build: &'a Build, daemon: &'a Daemon, period: Period) -> Self {
        Self {
            build,
            daemon,
            period,
            kubeconfig: None,
            facts: Facts::default(),
        }
    }

    /// For the commands that reach the spokes themselves.
    pub fn with_kubeconfig(self, path: String) -> Self {
        Self {
            kubeconfig: Some(path),
            ..self
        }
    }

    /// Notes the status, the content type and the body of each path under `/api/v1/`.
    pub fn get(&mut self, paths: impl IntoIterator<Item = impl AsRef<str>>) {
        for path in paths {
            let path = path.as_ref();
            let reply = self.daemon.get(&format!("/api/v1/{path}"));
            let content_type = reply.header("content-type");
            self.facts
                .add(path, format!("{} {content_type}", reply.status));
            if content_type.starts_with("text/csv") {
                self.period.add_csv(&mut self.facts, path, &reply.text());
            } else {
                self.period.add_json(&mut self.facts, path, reply.json());
            }
        }
    }

    /// Notes the exit code of each command line, and its output unless that is for people.
    pub fn run(&mut self, lines: impl IntoIterator<Item = impl AsRef<str>>) {
        for line in lines {
            let line = line.as_ref();
            let words: Vec<_> = line.split(' ').collect();
            let mut command = self.build.command(&words);
            command.env("FLEETWATCH_SERVER", self.daemon.url(""));
            if let Some(path) = &self.kubeconfig {
                command.envs([("KUBECONFIG", path), ("FLEETWATCH_SPOKE_KUBECONFIG", path)]);
            }
            let saved = objects::broken(objects::cluster("clusters", "oak"));
            let finished = finish(&mut command, saved.to_string());
            let facts = &mut self.facts;
            facts.add(line, format!("exit {}", finished.code.unwrap()));
            if finished.stdout.is_empty() {
                facts.add(line, "no output");
                continue;
            }
            match words.iter().skip_while(|&&word| word != "-o").nth(1) {
                None | Some(&"wide") => facts.add(line, "text"),
                Some(&"json") => self.period.add_json(facts, line, finished.json()),
                Some(&"yaml") => {
                    let document = serde_saphyr::from_str(&finished.stdout).unwrap();
                    self.period.add_json(facts, line, document);
                }
                Some(&"csv") => self.period.add_csv(facts, line, &finished.stdout),
                Some(_) => facts.add(line, format!("{:?}", finished.stdout)),
            }
        }
    }
}
