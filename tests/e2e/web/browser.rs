//! Chromium, driven through chromedriver's WebDriver API.

use std::thread;

use serde_json::{Value, json};

use crate::support::{
    Http, Process, Scratch, eventually_eq, eventually_some, finish, free_port, tool,
};

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
pub const RIGHT: &str = "\u{e014}";

/// When it is dropped, anything in the console fails the test: a script's error, or a breach of the policy.
pub struct Browser {
    session: String,
    /// Parts of console messages that the test brings about on purpose.
    expected: Vec<&'static str>,
    _driver: Process,
    _profile: Scratch,
}

impl Browser {
    pub fn at(url: &str) -> Self {
        let port = free_port();
        let profile = Scratch::new();
        let base = format!("http://127.0.0.1:{port}");
        let mut driver = Process::spawn(tool("chromedriver").arg(format!("--port={port}")));
        driver.wait_for("it listens", |_| {
            Http::new().is_ok(&format!("{base}/status")).then_some(())
        });

        let data = format!("--user-data-dir={}", profile.join("profile"));
        let mut flags = vec![
            "--headless",
            "--window-size=1400,900",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            &data,
        ];
        // Chromium's sandbox does not start as root.
        if finish(tool("id").arg("-u"), "").success().trim() == "0" {
            flags.push("--no-sandbox");
        }
        let options = json!({"binary": tool("chromium").get_program().to_str(), "args": flags});
        let wanted =
            json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "WARNING"}});
        let session = post(
            &format!("{base}/session"),
            json!({"capabilities": {"alwaysMatch": wanted}}),
        )
        .unwrap();
        let session = format!("{base}/session/{}", session["sessionId"].as_str().unwrap());
        let browser = Self {
            session,
            expected: Vec::new(),
            _driver: driver,
            _profile: profile,
        };
        browser.open(url);
        browser
    }

    pub fn expect_in_console(&mut self, part: &'static str) {
        self.expected.push(part);
    }

    fn try_command(&self, path: &str, body: Value) -> Result<Value, Value> {
        post(&format!("{}/{path}", self.session), body)
    }

    #[track_caller]
    pub fn command(&self, path: &str, body: Value) -> Value {
        self.try_command(path, body).unwrap()
    }

    pub fn open(&self, url: &str) {
        self.command("url", json!({"url": url}));
    }

    /// The value of an expression, or the error that it met, as it may while the page reloads.
    pub fn eval(&self, expression: &str) -> Value {
        let script = json!({"script": format!("return {expression}"), "args": []});
        self.try_command("execute/sync", script)
            .unwrap_or_else(|error| error)
    }

    /// The text of each visible element that matches, with its white space squeezed.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let visible = format!(
            "[...document.querySelectorAll({selector:?})].filter(each => each.checkVisibility())"
        );
        let texts = self.eval(&format!(
            r"{visible}.map(each => each.innerText.replace(/\s+/g, ' ').trim())"
        ));
        serde_json::from_value(texts).unwrap_or_default()
    }

    pub fn count(&self, selector: &str) -> Value {
        self.eval(&format!("document.querySelectorAll({selector:?}).length"))
    }

    /// Waits until the elements that match show `part`.
    #[track_caller]
    pub fn await_text(&self, selector: &str, part: &str) {
        let shown = || Some(self.texts(selector).join("\n")).filter(|text| !text.contains(part));
        eventually_eq(|| shown().unwrap_or(part.into()), part);
    }

    /// Clicks as a mouse would, once there is something to click.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        eventually_some(&format!("{selector} can be clicked"), || {
            let found = self
                .try_command(
                    "element",
                    json!({"using": "css selector", "value": selector}),
                )
                .ok()?;
            let id = found.as_object()?.values().next()?.as_str()?;
            self.try_command(&format!("element/{id}/click"), json!({}))
                .ok()
        });
    }

    /// Moves the mouse to the middle of an element, and leaves it there.
    pub fn point_at(&self, selector: &str) {
        let element = self.command(
            "element",
            json!({"using": "css selector", "value": selector}),
        );
        let movement = json!({"type": "pointerMove", "origin": element, "x": 0, "y": 0});
        self.command(
            "actions",
            json!({"actions": [{"type": "pointer", "id": "mouse", "actions": [movement]}]}),
        );
    }

    /// Types into whatever has the focus.
    pub fn press(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|way| json!({"type": way, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": strokes.into_iter().collect::<Vec<_>>()});
        self.command("actions", json!({"actions": [keyboard]}));
    }

    pub fn prefer(&self, scheme: &str) {
        let params = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.command(
            "goog/cdp/execute",
            json!({"cmd": "Emulation.setEmulatedMedia", "params": params}),
        );
    }
}

fn post(url: &str, body: Value) -> Result<Value, Value> {
    let http = Http::new().header("content-type", "application/json");
    let reply = http
        .send("POST", url, &body.to_string())
        .map_err(|error| error.to_string())?;
    let value = reply.json()["value"].take();
    if reply.status == 200 {
        Ok(value)
    } else {
        Err(value)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let console = self.try_command("se/log", json!({"type": "browser"}));
        // Killing the driver alone would leave the browser running.
        _ = Http::new().send("DELETE", &self.session, "");
        if thread::panicking() {
            return eprintln!("--- console\n{console:#?}");
        }
        let mut entries: Vec<Value> = serde_json::from_value(console.unwrap()).unwrap();
        entries.retain(|entry| {
            !self
                .expected
                .iter()
                .any(|part| entry["message"].to_string().contains(part))
        });
        assert!(entries.is_empty(), "the console has {entries:#?}");
    }
}
