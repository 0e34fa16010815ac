//! `errand lint`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use base::config::paths;
use base::config::settings::output::{ANSIBLE_FORCE_COLOR, ANSIBLE_NOCOLOR};
use base::diagnostic::{Context, Diagnostic, Result};
use clap::{Args, ValueEnum};

use super::lint_inputs::InputFlags;
use super::{CommandContext, CommandStatus, working_folder};
use crate::lint::policy::LintPolicy;
use crate::lint::rules::{self, Profile};
use crate::lint::{self, Finding, LintReport, Severity, fixes, formats};
use crate::report::{Screen, Tone};

const FOUND: CommandStatus = 2;
const BAD_SETTINGS: CommandStatus = 3;
const FIXABLE: [&str; 5] = ["all", "none", "formatting", "fqcn", "risky-octal"];

#[derive(Args)]
pub struct LintFlags {
    /// Playbooks, task files, roles and other folders [default: the working folder]
    paths: Vec<PathBuf>,
    /// Mend what has one right answer: all of it, or what these rules find
    #[arg(long, value_name = "RULES", num_args = 0..=1, require_equals = true, value_delimiter = ',', default_missing_value = "all")]
    fix: Vec<String>,
    /// How findings are shown
    #[arg(short, long, default_value = "full")]
    format: Format,
    /// Short for --format pep8
    #[arg(short, long, conflicts_with = "format")]
    parseable: bool,
    /// Write the findings to this file as SARIF, too
    #[arg(long, value_name = "FILE")]
    sarif_file: Option<PathBuf>,
    /// Leave out the closing count
    #[arg(short)]
    quiet: bool,
    /// Leave out these rules or tags
    #[arg(short = 'x', long, value_name = "RULES", value_delimiter = ',')]
    skip_list: Vec<String>,
    /// Only warn of these rules or tags
    #[arg(short, long, value_name = "RULES", value_delimiter = ',')]
    warn_list: Vec<String>,
    /// Check only these rules or tags
    #[arg(short, long, value_name = "RULES", value_delimiter = ',')]
    tags: Vec<String>,
    /// Check only the rules of this profile
    #[arg(long)]
    profile: Option<Profile>,
    /// Check these rules or tags besides the profile's
    #[arg(long, value_name = "RULES", value_delimiter = ',')]
    enable_list: Vec<String>,
    /// Fail on warnings, too
    #[arg(short, long)]
    strict: bool,
    /// Leave out these files and folders
    #[arg(long, value_name = "PATH", num_args = 1..)]
    exclude: Vec<String>,
    /// The settings [default: the nearest .ansible-lint]
    #[arg(short, long, value_name = "FILE")]
    config_file: Option<PathBuf>,
    /// The findings that are known [default: .ansible-lint-ignore]
    #[arg(long, value_name = "FILE")]
    ignore_file: Option<PathBuf>,
    /// Add every finding to the ignore file, so that only new ones fail
    #[arg(long)]
    generate_ignore: bool,
    /// List the rules, and check nothing
    #[arg(short = 'L', long, conflicts_with_all = ["format", "sarif_file"])]
    list_rules: bool,
    /// Fetch nothing, which is always so
    #[arg(long)]
    offline: bool,
    /// Use no colours
    #[arg(long, overrides_with = "force_color")]
    nocolor: bool,
    /// Use colours, also without a terminal
    #[arg(long)]
    force_color: bool,
    #[command(flatten)]
    inputs: InputFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// With source excerpts
    Full,
    /// Without source excerpts
    Brief,
    /// The rule and the place
    Quiet,
    /// One line each, for editors
    Pep8,
    /// Code Climate's JSON, also called codeclimate
    #[value(alias = "codeclimate")]
    Json,
    /// SARIF 2.1.0
    Sarif,
}

impl LintFlags {
    fn policy(&self, here: &Path) -> Result<LintPolicy> {
        let mut policy = LintPolicy::load(self.config_file.as_deref(), here)?;
        let trimmed = |names: &[String]| names.iter().map(|name| name.trim().to_owned()).collect::<Vec<_>>();
        policy.skip_list.extend(trimmed(&self.skip_list));
        policy.warn_list.extend(trimmed(&self.warn_list));
        policy.enable_list.extend(trimmed(&self.enable_list));
        policy.tags.extend(trimmed(&self.tags));
        policy.profile = self.profile.or(policy.profile);
        policy.strict |= self.strict;
        for pattern in &self.exclude {
            policy.exclude(pattern, here);
        }
        policy.refuse_unknown_tags()?;
        if let Some(name) = self.fix.iter().find(|name| !FIXABLE.contains(&name.as_str())) {
            return Err(Diagnostic::new(format!("--fix cannot mend '{name}'."))
                .hint(format!("It takes {}.", FIXABLE.join(", "))));
        }
        let file = self.ignore_file(&policy);
        if file.exists() || (self.ignore_file.is_some() && !self.generate_ignore) {
            policy.read_ignore_file(&file)?;
        }
        Ok(policy)
    }

    fn ignore_file(&self, policy: &LintPolicy) -> PathBuf {
        self.ignore_file.clone().unwrap_or_else(|| policy.ignore_file())
    }
}

pub fn run(flags: &LintFlags, CommandContext { mut config, mut screen }: CommandContext) -> Result<CommandStatus> {
    if flags.nocolor || flags.force_color {
        config.set(&ANSIBLE_NOCOLOR, flags.nocolor);
        config.set(&ANSIBLE_FORCE_COLOR, flags.force_color);
        screen = Screen::open(&config)?;
    }
    if flags.list_rules {
        for rule in rules::ALL {
            screen.say(Tone::Plain, &format!("{:26} {} ({})", rule.name, rule.summary, rule.tags.join(", ")));
        }
        return Ok(0);
    }
    let here = working_folder()?;
    let policy = match flags.policy(&here) {
        Ok(policy) => policy,
        Err(error) => {
            screen.error(&error, true);
            return Ok(BAD_SETTINGS);
        }
    };
    let inputs = flags.inputs.open(config)?;
    let targets = if flags.paths.is_empty() { std::slice::from_ref(&here) } else { &flags.paths };
    let check = || lint::check(targets, &policy, &inputs, &here);
    let mut report = check()?;
    let is_own = |path: &Path| path.is_relative() || targets.iter().any(|it| path.starts_with(paths::absolute(it)));
    let is_wanted = |it: &&Finding| flags.fix.iter().any(|name| name == "all" || it.violation.is_named(name));
    let to_mend =
        report.findings.iter().filter(is_wanted).filter(|it| it.level != Severity::Ignored && is_own(&it.path));
    let mended = fixes::apply(to_mend)?;
    if mended > 0 {
        screen.write(true, &[(Tone::Changed, &format!("Fixed {mended} finding(s).\n"))]);
        report = check()?;
    }
    if report.files == 0 && targets.iter().all(|target| target.is_dir()) {
        return Err(Diagnostic::new("There is no YAML file to check.").hint("Name a playbook, a role or a folder."));
    }
    let findings = &report.findings;
    show(findings, if flags.parseable { Format::Pep8 } else { flags.format }, &here, &screen);
    if let Some(file) = &flags.sarif_file {
        save_sarif(file, &formats::sarif(findings, &here).to_string())?;
    }
    if flags.generate_ignore {
        add_to_ignore_file(&flags.ignore_file(&policy), findings, &policy.root, &here)?;
    }
    let fails =
        |finding: &Finding| finding.level == Severity::Error || (policy.strict && finding.level == Severity::Warning);
    let failures = findings.iter().filter(|finding| fails(finding)).count();
    if !flags.quiet {
        sum_up(&report, failures, &screen);
    }
    Ok(if failures > 0 { FOUND } else { 0 })
}

/// Replaces only an earlier SARIF file: if the user forgets the flag's value, it takes the first playbook for it.
fn save_sarif(file: &Path, document: &str) -> Result<()> {
    let old = if file.is_file() { std::fs::read(file)? } else { Vec::new() };
    let is_sarif = || serde_json::from_slice::<serde_json::Value>(&old).is_ok_and(|old| old["runs"].is_array());
    if file == Path::new("-") || !(old.is_empty() || is_sarif()) {
        let error = Diagnostic::new(format!("{} is not a SARIF file, and was not replaced.", file.display()));
        return Err(error.hint("Name another file after --sarif-file, or print it with -f sarif."));
    }
    std::fs::write(file, document).context(|| format!("Unable to write {}", file.display()))
}

fn show(findings: &[Finding], format: Format, here: &Path, screen: &Screen) {
    let each =
        |line: fn(&Finding) -> String| findings.iter().for_each(|finding| screen.say(Tone::Plain, &line(finding)));
    match format {
        Format::Json => screen.say(Tone::Plain, &formats::code_climate(findings).to_string()),
        Format::Sarif => screen.say(Tone::Plain, &formats::sarif(findings, here).to_string()),
        Format::Pep8 => each(Finding::pep8),
        Format::Quiet => each(Finding::quiet),
        Format::Full | Format::Brief => {
            for finding in findings {
                let tone = if finding.level == Severity::Error { Tone::Error } else { Tone::Warning };
                let details = finding.details(format == Format::Full) + "\n\n";
                screen.write(false, &[(tone, &finding.headline()), (Tone::Plain, &details)]);
            }
        }
    }
}

fn sum_up(report: &LintReport, failures: usize, screen: &Screen) {
    let (tone, verdict) = if failures > 0 { (Tone::Error, "Failed") } else { (Tone::Ok, "Passed") };
    let (warnings, files) = (report.findings.len() - failures, report.files);
    let counts = format!("{verdict}: {failures} failure(s), {warnings} warning(s) in {files} file(s).");
    screen.write(true, &[(tone, &counts)]);
}

/// Appends, so that the comments and entries that are there stay.
fn add_to_ignore_file(file: &Path, findings: &[Finding], root: &Path, here: &Path) -> Result<()> {
    let entry = |finding: &Finding| {
        let path = here.join(&finding.path);
        format!("{} {}\n", path.strip_prefix(root).unwrap_or(&path).display(), finding.violation.id())
    };
    let can_be_ignored = |it: &&Finding| it.level != Severity::Ignored && it.violation.can_be_skipped();
    let entries: BTreeSet<String> = findings.iter().filter(can_be_ignored).map(entry).collect();
    let lacks_line_end = std::fs::read(file).is_ok_and(|old| old.last().is_some_and(|byte| *byte != b'\n'));
    let text: String = lacks_line_end.then(|| "\n".to_owned()).into_iter().chain(entries).collect();
    let append = || {
        std::io::Write::write_all(&mut std::fs::File::options().append(true).create(true).open(file)?, text.as_bytes())
    };
    append().context(|| format!("Unable to write {}", file.display()))
}
