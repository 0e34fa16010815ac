//! The `junit` callback: a file for each playbook, with a test case for each task and host.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::time::Instant;

use base::config::settings::output::*;
use base::config::{Config, paths};
use base::diagnostic::secrets::{hide, mask};
use engine::executor::{Event, EventListener, HostResult, Status, TaskInfo};
use engine::playbook::TaskInstance;
use parking_lot::Mutex;

use super::dump::in_lines;
use super::{files, shown_arguments};

pub struct Junit {
    config: Config,
    suite: Mutex<Suite>,
}

#[derive(Default)]
struct Suite {
    name: String,
    play: String,
    starts: HashMap<TaskInstance, Instant>,
    cases: Vec<Case>,
    /// By task id, the one case for all that the task has included.
    inclusions: HashMap<TaskInstance, usize>,
}

struct Case {
    class: String,
    name: String,
    seconds: f64,
    verdict: CaseResult,
}

struct CaseResult {
    element: &'static str,
    message: Option<String>,
    text: String,
}

impl CaseResult {
    fn passed(text: String) -> Self {
        Self { element: "system-out", message: None, text }
    }
}

impl Case {
    fn xml(&self) -> String {
        let CaseResult { element, message, text } = &self.verdict;
        let message = message.as_ref().map(|message| format!(" message=\"{}\" type=\"{element}\"", attribute(message)));
        format!(
            "\t\t<testcase classname=\"{}\" name=\"{}\" time=\"{:.6}\">\n\t\t\t<{element}{}>{}</{element}>\n\t\t</testcase>\n",
            attribute(&self.class),
            attribute(self.name.trim_end()),
            self.seconds,
            message.unwrap_or_default(),
            escape(text)
        )
    }
}

impl EventListener for Junit {
    fn observe(&self, event: &Event) {
        let mut suite = self.suite.lock();
        match *event {
            Event::PlaybookStarted { path, .. } => {
                *suite =
                    Suite { name: path.file_stem().unwrap_or_default().to_string_lossy().into(), ..Suite::default() }
            }
            Event::PlayStarted { name, .. } => suite.play = name.into(),
            Event::TaskStarted(task) => _ = suite.starts.insert(task.instance(), Instant::now()),
            Event::Result(report) | Event::Including(report) => {
                self.add(&mut suite, report.task, report.host, self.judge(report))
            }
            Event::Included { task, what, hosts, .. } => {
                self.add_inclusion(&mut suite, task, format!("{what}: [{}]", hosts.join(", ")))
            }
            Event::Recap(_) => self.save(&suite),
            _ => {}
        }
    }
}

impl Junit {
    pub fn new(config: &Config) -> Self {
        Self { config: config.clone(), suite: Mutex::default() }
    }

    fn judge(&self, report: &HostResult) -> CaseResult {
        let field = |name| report.result.get(name).map(|value| value.hidden().to_string());
        let is_error = matches!(report.status, Status::Failed | Status::Unreachable)
            && (!report.ignored || self.config.flag(&JUNIT_FAIL_ON_IGNORE));
        let fails = is_error || (report.status == Status::Changed && self.config.flag(&JUNIT_FAIL_ON_CHANGE));
        let title = &report.task.title;
        if report.status == Status::Skipped {
            CaseResult { element: "skipped", message: None, text: field("skip_reason").unwrap_or("skipped".into()) }
        } else if (fails && title.contains("EXPECTED FAILURE")) || fails == title.contains("TOGGLE RESULT") {
            CaseResult::passed(in_lines(report))
        } else {
            let message = report
                .error
                .as_ref()
                .map(|error| hide(&error.to_string()).into())
                .or(field("msg"))
                .filter(|text| !text.is_empty());
            let message = message.unwrap_or_else(|| format!("rc={}", field("rc").unwrap_or("0".into())));
            CaseResult {
                element: if is_error && !report.is_summary { "error" } else { "failure" },
                message: Some(message),
                text: in_lines(report),
            }
        }
    }

    fn add(&self, suite: &mut Suite, task: &TaskInfo, host: &str, verdict: CaseResult) {
        let is_setup = task.declares(sdk::Feature::GathersFacts);
        let is_wanted = task.title.starts_with(self.config.text(&JUNIT_TEST_CASE_PREFIX).unwrap_or_default())
            && (!is_setup || self.config.flag(&JUNIT_INCLUDE_SETUP_TASKS_IN_REPORT));
        if !is_wanted && verdict.message.is_none() {
            return;
        }
        let arguments =
            if self.config.flag(&JUNIT_HIDE_TASK_ARGUMENTS) { None } else { shown_arguments(task, &self.config) };
        let name = format!("[{host}] {}: {} {}", suite.play, task.title, arguments.unwrap_or_default());
        let seconds = suite.starts.get(&task.instance()).map_or(0.0, |start| start.elapsed().as_secs_f64());
        suite.cases.push(Case { class: self.class_of(task), name, seconds, verdict });
    }

    fn add_inclusion(&self, suite: &mut Suite, task: &TaskInfo, line: String) {
        let count = suite.cases.len();
        if let Some(&index) = suite.inclusions.get(&task.instance()) {
            suite.cases[index].verdict.text.extend(["\n", &line]);
        } else {
            self.add(suite, task, "include", CaseResult::passed(line));
            suite.inclusions.extend((suite.cases.len() > count).then_some((task.instance(), count)));
        }
    }

    fn class_of(&self, task: &TaskInfo) -> String {
        let mut class = task.origin().map(|origin| origin.file_and_line()).unwrap_or_default();
        if let Some(base) = self.config.text(&JUNIT_TASK_RELATIVE_PATH) {
            let path = relative(Path::new(&class), &paths::absolute(Path::new(base)));
            class = match self.config.text(&JUNIT_REPLACE_OUT_OF_TREE_PATH) {
                Some(place) if path.starts_with("..") => {
                    format!("{place}{}", path.file_name().unwrap_or_default().display())
                }
                _ => path.display().to_string(),
            };
        }
        let file = class.rsplit_once(".yml:").or(class.rsplit_once(".yaml:"));
        match file {
            Some((file, _)) if self.config.flag(&JUNIT_TASK_CLASS) => file.into(),
            _ => class,
        }
    }

    fn save(&self, suite: &Suite) {
        let count = |element| suite.cases.iter().filter(|case| case.verdict.element == element).count();
        let seconds = suite.cases.iter().fold(0.0, |sum, case| sum + case.seconds);
        let faults = format!("disabled=\"0\" errors=\"{}\" failures=\"{}\"", count("error"), count("failure"));
        let size = format!("tests=\"{}\" time=\"{:.6}\"", suite.cases.len(), seconds);
        let (name, skipped) = (attribute(&suite.name), count("skipped"));
        let cases: String = suite.cases.iter().map(Case::xml).collect();
        let document = format!(
            "<?xml version=\"1.0\" ?>\n<testsuites {faults} {size}>\n\
             \t<testsuite {faults} name=\"{name}\" skipped=\"{skipped}\" {size}>\n{cases}\t</testsuite>\n</testsuites>\n"
        );
        let file = format!("{}-{}.xml", suite.name, chrono::Utc::now().format("%s%.6f"));
        files::save(Path::new(self.config.text(&JUNIT_OUTPUT_DIR).unwrap_or(".")), &file, &document);
    }
}

fn relative(path: &Path, base: &Path) -> PathBuf {
    let common = path.components().zip(base.components()).take_while(|(left, right)| left == right).count();
    base.components().skip(common).map(|_| Component::ParentDir).chain(path.components().skip(common)).collect()
}

/// XML has no way to write most control characters, so they are spelled out.
fn escape(text: &str) -> String {
    let is_barred = |c: char| (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{fffe}' | '\u{ffff}');
    let spelled = |c: char| if is_barred(c) { format!("\\x{:02x}", u32::from(c)) } else { c.into() };
    html_escape::encode_double_quoted_attribute(&mask(text).chars().map(spelled).collect::<String>()).into()
}

fn attribute(text: &str) -> String {
    escape(text).replace('\n', "&#10;")
}
