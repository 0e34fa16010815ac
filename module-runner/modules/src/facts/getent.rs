use sdk::prelude::*;

module! {
    /// Look up users, groups, hosts and the like, and keep them as facts
    ///
    /// The fact `getent_DATABASE` maps each entry's first field to its others. A key that repeats gets a list of those
    /// lists.
    name: "getent",
    params: Params,
    run: run,
    pack: Extras,
    features: [Check, OverShell, OnlyReads, LookAhead],
    returns: {
        /// Holds `getent_DATABASE`.
        ansible_facts: dict,
    },
    examples: "
- name: Find out where the deploy user lives
  getent:
    database: passwd
    key: deploy
",
}

params! {
    Params {
        /// The database, such as `passwd`, `group` or `hosts`.
        database: String,
        /// The one entry to look up. Without it, all are listed.
        key: Option<String>,
        /// Ask only this name service, such as `files`.
        service: Option<String>,
        /// What separates fields. It is `:` for the account databases, and whitespace for the others.
        split: Option<String>,
        /// Fail if there is no such key. Otherwise its value is null.
        fail_key: bool = true,
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    let service = params.service.iter().flat_map(|service| ["-s", service]);
    let command = Command::new([target.require_program("getent")?]).args(service).args(["--", &params.database]);
    let output = target.query(&command.args(&params.key))?;
    let facts = |entries: JsonMap| fields! { ansible_facts: JsonMap::from_iter([(format!("getent_{}", params.database), entries.into())]) };
    let is_account = ["passwd", "shadow", "group", "gshadow"].contains(&params.database.as_str());
    const NOT_FOUND: &str = "One or more supplied key could not be found in the database.";
    match output.rc {
        0 if params.split.as_deref() == Some("") => {
            Err(sdk::Failure::new("Invalid split value. The value must be a non-empty string"))
        }
        0 => Ok(facts(entries(&output.stdout, params.split.as_deref().or(is_account.then_some(":"))))),
        1 => bail!("Missing arguments, or database unknown."),
        2 if params.fail_key => bail!("{NOT_FOUND}"),
        2 => {
            let mut result = facts(params.key.iter().map(|key| (key.clone(), Json::Null)).collect());
            result.extend(fields! { msg: NOT_FOUND });
            Ok(result)
        }
        3 => bail!("Enumeration not supported on this database."),
        _ => Err(output.failure("getent failed.")),
    }
}

fn entries(listing: &str, separator: Option<&str>) -> JsonMap {
    let mut rows = JsonMap::new();
    for line in listing.lines() {
        let fields: Vec<&str> = match separator.filter(|separator| !separator.is_empty()) {
            Some(separator) => line.split(separator).collect(),
            None => line.split_whitespace().collect(),
        };
        if let Some((key, rest)) = fields.split_first()
            && let Json::Array(known) = rows.entry(*key).or_insert(Json::Array(Vec::new()))
        {
            known.push(rest.into());
        }
    }
    let unwrap_single =
        |(key, mut rows): (String, Json)| (key, if rows.get(1).is_none() { rows[0].take() } else { rows });
    rows.into_iter().map(unwrap_single).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_key_that_repeats_keeps_every_row() {
        let found = super::entries("echo 7/tcp\necho  7/udp\nssh 22/tcp\n", None);
        assert_eq!(super::Json::from(found), serde_json::json!({"echo": [["7/tcp"], ["7/udp"]], "ssh": ["22/tcp"]}));
    }
}
