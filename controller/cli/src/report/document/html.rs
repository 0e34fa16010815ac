//! The page: the record as JSON, and the script and style that show it. Its policy lets nothing else run or load.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::record::{Cell, Member, NoteKind, Record, Row, TextId};
use super::verdict::{COUNTERS, Verdict, columns};
use super::{MARK, markdown};

const SCRIPT: &str = concat!(
    include_str!("page/common.js"),
    include_str!("page/lists.js"),
    include_str!("page/grid.js"),
    include_str!("page/timeline.js"),
    include_str!("page/main.js"),
);
const STYLE: &str = include_str!("page/page.css");
const BODY: &str = include_str!("page/body.html");

#[derive(Serialize)]
struct Data<'a> {
    verdict: &'a Verdict,
    playbooks: &'a [String],
    is_check: bool,
    hosts: Vec<String>,
    counters: [&'static str; 7],
    counts: Vec<[usize; 7]>,
    texts: Vec<&'a str>,
    tasks: Vec<TaskData<'a>>,
}

/// Times are in tenths of a millisecond.
#[derive(Serialize)]
struct TaskData<'a> {
    play: &'a str,
    title: &'a str,
    place: String,
    /// This and the next three have an entry for each host.
    marks: String,
    starts: Vec<u64>,
    lengths: Vec<u64>,
    transports: Vec<u64>,
    notes: Vec<(NoteKind, TextId, &'a [Member])>,
    split: [u64; 4],
    round_trips: u64,
    bytes: u64,
}

fn ticks(time: Duration) -> u64 {
    (time.as_micros() as u64).div_ceil(100)
}

fn task_data(row: &Row) -> TaskData<'_> {
    let times = |time: fn(&Cell) -> Duration| row.cells.iter().map(|cell| ticks(time(cell))).collect();
    TaskData {
        play: &row.play,
        title: &row.title,
        place: row.place(),
        marks: row.cells.iter().map(|cell| char::from(cell.mark as u8)).collect(),
        starts: times(|cell| cell.start),
        lengths: times(|cell| cell.length),
        transports: times(|cell| cell.transport),
        notes: row.notes.iter().map(|(topic, members)| (topic.kind, topic.heading, &members[..])).collect(),
        split: row.split.parts().map(|(_, part)| ticks(part)),
        round_trips: row.round_trips,
        bytes: row.bytes,
    }
}

pub fn page(record: &Record, verdict: &Verdict) -> String {
    let data = Data {
        verdict,
        playbooks: &record.playbooks,
        is_check: record.is_check,
        hosts: (0..record.hosts.len()).map(|host| record.host_name(host)).collect(),
        counters: COUNTERS,
        counts: record.hosts.iter().map(|host| record.counts.get(host).map(columns).unwrap_or_default()).collect(),
        texts: record.texts.iter().map(String::as_str).collect(),
        tasks: record.rows.iter().map(task_data).collect(),
    };
    // Without a `<`, no text can end the element that holds it.
    let data = serde_json::to_string(&data).unwrap_or_default().replace('<', "\\u003c");
    let [script_hash, style_hash] = [SCRIPT, STYLE].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    let summary = markdown::text(record, verdict);
    let [title, summary] = [&verdict.headline, summary.trim_start_matches(MARK)].map(html_escape::encode_text);
    format!(
        "<!doctype html>{MARK}\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" \
         content=\"default-src 'none'; script-src 'sha256-{script_hash}'; style-src 'sha256-{style_hash}'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title} · errand</title>\n<style>{STYLE}</style>\n\
         <pre id=\"without-script\">{summary}</pre>\n{BODY}\
         <script id=\"data\" type=\"application/json\">{data}</script>\n<script>{SCRIPT}</script>\n</html>\n"
    )
}
