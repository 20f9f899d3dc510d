//! The memory that `explain` takes for a large input.

use std::{fs, io::Read, process::Stdio};

use fleetwatch::sim::{Resource, Simulator};
use serde_json::json;

use crate::{
    row,
    support::{Scratch, fleetwatch},
    usage::Usage,
};

pub fn measure() {
    let simulator = Simulator::start().unwrap();
    let files = Scratch::new();
    let spoke = simulator.populate(1, 3000, 1).remove(0);
    let mut items = [
        spoke.objects(Resource::HOSTED_CLUSTERS),
        spoke.objects(Resource::NODE_POOLS),
    ]
    .concat();
    // kubectl leaves them out, and they would flatter the ratio.
    for item in &mut items {
        item["metadata"]["managedFields"] = json!([]);
    }
    let list = json!({"apiVersion": "v1", "items": items, "kind": "List"});
    for (format, text) in [
        ("JSON", list.to_string()),
        ("YAML", serde_saphyr::to_string(&list).unwrap()),
    ] {
        let path = files.write(format, text);
        let mut explain = fleetwatch(&["explain", "-o", "json", &path])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        // It cannot exit while the end of its output is unread, so its peak can be read after each part.
        let mut stdout = explain.stdout.take().unwrap();
        let mut part = vec![0; 1 << 20];
        let mut peak = 0.0;
        for _ in 0..20 {
            stdout.read_exact(&mut part).unwrap();
            peak = Usage(explain.id()).peak();
        }
        drop(stdout);
        explain.wait().unwrap();
        let input = fs::metadata(&path).unwrap().len() as f64 / 1e6;
        let result = format!("{peak:.0} MB for {input:.0} MB, {:.2} times", peak / input);
        row(
            &format!("Peak memory of `explain -o json`, on a list in {format}"),
            result,
            None,
            "2 times",
            peak < 2.0 * input,
        );
    }
}
