//! The state directories in `tests/fixtures` open whole.

use crate::support::{
    Build, Scratch,
    fixture::{self, Answers, Reader},
};

fn open(directories: &[&Scratch]) -> Reader {
    let flag = |directory: &&Scratch| format!("--state-dir={}", directory.join(""));
    let stores: Vec<_> = directories.iter().map(flag).collect();
    Reader::start(&Build::current(), &stores)
}

fn copy_of_shard(index: usize) -> Scratch {
    fixture::copy(&fixture::path(&format!("state-v2/shard-{index}")))
}

#[test]
fn a_directory_of_format_2_gives_the_answers_of_its_release_and_again_after_a_restart() {
    let expected = Answers::read(&fixture::path("state-v2/shard-0.jsonl"));
    let directory = copy_of_shard(0);
    for _ in 0..2 {
        let mut reader = open(&[&directory]);
        expected.assert_given_by(&reader.shards[0]);
        reader.shards[0].signal("TERM");
        assert!(reader.shards[0].wait().success());
    }
}

#[test]
fn two_directories_of_format_2_show_once_what_both_copies_recorded() {
    let expected = Answers::read(&fixture::path("state-v2/both.jsonl"));
    let directories = [0, 1].map(copy_of_shard);
    let reader = open(&directories.each_ref());
    for shard in &reader.shards {
        expected.assert_given_by(shard);
    }
}

#[test]
fn a_first_list_is_compared_with_the_last_known_objects_of_format_2() {
    let directory = copy_of_shard(0);
    open(&[&directory]).assert_continues(&fixture::path("state-v2/objects.jsonl"));
}
