//! The web page, as one document that needs no other request to start.
//!
//! A browser cannot send a token when it fetches a script, so under `--auth` this same document is the body of the 401.

use std::sync::LazyLock;

use axum::{
    http::header,
    response::{Html, IntoResponse},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use sha2::{Digest, Sha256};

macro_rules! files {
    ($($path:literal),* $(,)?) => { &[$(include_str!($path)),*] };
}

const STYLES: &[&str] = files![
    "styles/theme.css",
    "styles/frame.css",
    "styles/overview.css",
    "styles/incidents.css",
    "styles/detail.css",
    "styles/rollouts.css",
    "styles/report.css",
];

/// Each module comes after those that it imports. They share one scope, so their top-level names must differ.
const MODULES: &[&str] = files![
    "dom.js",
    "format.js",
    "health.js",
    "keys.js",
    "route.js",
    "rollout.js",
    "report.js",
    "data/api.js",
    "data/stream.js",
    "data/matches.js",
    "data/clusters.js",
    "data/timeline.js",
    "data/route-data.js",
    "data/feed.js",
    "data/sync.js",
    "data/rollouts.js",
    "data/reports.js",
    "views/parts.js",
    "views/hold.js",
    "views/notices.js",
    "views/incidents.js",
    "views/summary.js",
    "views/causes.js",
    "views/map.js",
    "views/pointer.js",
    "views/list.js",
    "views/events.js",
    "views/timeline.js",
    "views/conditions.js",
    "views/plane.js",
    "views/detail.js",
    "views/progress.js",
    "views/rollouts.js",
    "views/chart.js",
    "views/gate.js",
    "views/rollout.js",
    "views/report-form.js",
    "views/report-chart.js",
    "views/report-tables.js",
    "views/report.js",
    "views/overview.js",
    "views/page.js",
    "main.js",
];

struct WebPage {
    html: String,
    /// Lets the page run its own script and style, and talk to its own server. Nothing else.
    policy: String,
}

static PAGE: LazyLock<WebPage> = LazyLock::new(|| {
    let style = join(STYLES);
    let script = join(MODULES);
    let html = include_str!("index.html")
        .replacen("</style>", &format!("{style}</style>"), 1)
        .replacen("</script>", &format!("{script}</script>"), 1);
    let style_hash = STANDARD.encode(Sha256::digest(style));
    let script_hash = STANDARD.encode(Sha256::digest(script));
    let policy = format!(
        "default-src 'none'; script-src 'sha256-{script_hash}'; style-src 'sha256-{style_hash}'; connect-src 'self'; \
         img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'"
    );
    WebPage { html, policy }
});

/// Concatenates the files, without their import statements.
fn join(files: &[&str]) -> String {
    let mut in_import = false;
    let lines = files.iter().flat_map(|file| file.lines()).filter(|line| {
        let is_import = in_import || line.starts_with("import ");
        in_import = is_import && !line.ends_with(';');
        !is_import
    });
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// The page contains no fleet data, so it needs no authentication.
pub fn page() -> impl IntoResponse {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, PAGE.policy.as_str()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, Html(PAGE.html.as_str()))
}
