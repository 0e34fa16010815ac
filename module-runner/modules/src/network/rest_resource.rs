use http_client::wire::Headers;
use http_client::{Url, basic};
use pycompat::json::to_str;
use sdk::prelude::*;
use sdk::{CENSORED_VALUE, censor};

use crate::shared::rest::compare::{Lists, differences, merged};
use crate::shared::rest::{
    ApiAnswer, ApiCall, ApiClient, Connection, Creation, Paging, below, diff, field, pick, segment, with_query,
};

module! {
    /// Manage a resource behind a JSON HTTP API
    ///
    /// Without `id`, it lists all pages of `url` and POSTs `attributes` there unless a resource has them already. A
    /// listing that fails, is cut short, or shows signs of paging that the task does not describe fails the task.
    ///
    /// With `id`, the resource is at `url`/`id`. It is updated if an attribute differs, or deleted, or given an action.
    /// An update or a deletion sends the resource's `ETag` as `If-Match`.
    ///
    /// Only what the task names is compared, at any depth. Types count, so "1" is not 1. Lists must have the same
    /// length, and an update sends a list whole, as the task has it. `null`, `[]` and `{}` are matched by an attribute that is missing.
    ///
    /// A 429, a 5xx or a broken connection is retried. Without `idempotency_header` a creation never is, and an action
    /// only after a 429. A next page or a redirect on another scheme, host or port gets no credentials and no `headers`.
    ///
    /// Hosts that run the same creation at once can each find nothing and each create, so give such a task `run_once`.
    name: "rest_resource",
    collection: "errand.builtin",
    params: Params,
    run: run,
    pack: Http,
    features: [Check, Diff],
    returns: {
        /// The resource as the API last gave it. In check mode, as it is expected to become.
        resource: dict,
        /// The attributes in which the resource that was found differed from the task.
        differences: list,
        /// What the API answered to an action.
        response: raw,
    },
    examples: r#"
- name: Have one server of this name
  rest_resource:
    url: https://api.example.com/v1/servers
    token: "{{ api_token }}"
    items_field: servers
    next_field: meta.next_cursor
    token_parameter: cursor
    attributes: {name: web, size: {cpus: 2}}
    key_by: [name]
    idempotency_header: Idempotency-Key
  register: web

- name: Resize it
  rest_resource:
    url: https://api.example.com/v1/servers
    token: "{{ api_token }}"
    id: "{{ web.resource.id }}"
    attributes: {size: {cpus: 4}}

- name: Restart it
  rest_resource:
    url: https://api.example.com/v1/servers
    token: "{{ api_token }}"
    id: "{{ web.resource.id }}"
    action: actions/restart
"#,
}

choices! {
    State { Absent = "absent", Present = "present" }
}

choices! {
    Method { Patch = "PATCH", Put = "PUT" }
}

params! {
    Params {
        /// The collection's URL.
        url: String,
        /// The resource to update, delete or act on.
        id: Option<String>,
        /// Whether the resource is to exist. `absent` needs `id`.
        state: State = "present",
        /// What the resource is to have, or the body of an action.
        attributes: JsonMap = {},
        /// Attributes such as passwords. They go with every creation, update and action, and are never compared or shown.
        secret_attributes: JsonMap = {},
        /// A path below the resource to POST to, such as `restart`. The task is then always `changed`.
        action: Option<String>,
        /// `PATCH` sends the top-level attributes that differ, and `PUT` the whole resource. Both keep the nested values
        /// that the task does not name.
        update_method: Method = "PATCH",
        /// Whether the order of a list counts. Unless this is set, it does for an update, and not in finding a resource.
        ordered_lists: Option<bool>,
        /// Query parameters for the listing alone, such as a filter or a page size.
        query: JsonMap = {},
        /// Where an answer about one resource has it, such as `data`. By default the answer is the resource.
        resource_field: Option<String>,
        /// The header in which the API takes an idempotency token, such as `Idempotency-Key`. Each run makes a new one.
        idempotency_header: Option<String>,
        /// A bearer token.
        token: Option<Secret>,
        /// The user for basic authentication.
        url_username: Option<String>,
        /// That user's password.
        url_password: Option<Secret>,
        /// More headers. A value is kept out of results if its name has auth, key, token, secret, password or cookie in it.
        headers: JsonMap = {},
    }
    include { creation: Creation, paging: Paging, connection: Connection }
    rules [
        Rule::RequiredIf("state", "absent", &["id"]),
        Rule::RequiredBy("action", &["id"]),
        Rule::RequiredBy("url_password", &["url_username"]),
        Rule::MutuallyExclusive(&["token", "url_username"]),
    ]
}

fn run(params: Params, target: &mut Target) -> Result {
    let url =
        Url::parse(&params.url).ok_or_else(|| failure!("url must start with https:// or http://.").parameter("url"))?;
    let credentials = credentials(&params, &url);
    let authorize = |headers: &mut Headers, _: &str, _: &Url, _: Option<&[u8]>| {
        credentials.0.iter().for_each(|(name, value)| headers.set(name, value));
        Ok(())
    };
    let client =
        ApiClient { connection: &params.connection, home: &url, authorize: &authorize, passing_conflicts: &[] };
    let outcome = Api { params: &params, client }.converge(target);

    // A server may echo what it was sent.
    let mut secrets = secrets(&params, &url, &credentials);
    // Masking every `1` would spoil the ids and names that later tasks use. Attributes are also masked by their name.
    secrets.retain(|secret| outcome.is_err() || secret.len() >= if secret.parse::<u64>().is_ok() { 6 } else { 3 });
    let hide = |mut result: JsonMap| {
        result.values_mut().for_each(|value| censor(value, &secrets));
        result.values_mut().for_each(|value| mask(value, &params.secret_attributes));
        result
    };
    outcome.map(hide).map_err(|failure| {
        let result = hide(failure.into_result());
        Failure::new(result.get("msg").map(to_str).unwrap_or_default()).with(result)
    })
}

/// Hides what stands under the name of a secret attribute, at any depth.
fn mask(value: &mut Json, secret: &JsonMap) {
    for (name, inner) in value.as_object_mut().into_iter().flatten() {
        match secret.get(name) {
            Some(Json::Object(nested)) => mask(inner, nested),
            Some(_) => *inner = CENSORED_VALUE.into(),
            None => mask(inner, secret),
        }
    }
}

fn credentials(params: &Params, url: &Url) -> Headers {
    let mut headers = Headers(params.headers.iter().map(|(name, value)| (name.clone(), to_str(value))).collect());
    let password = params.url_password.as_deref().unwrap_or_default().to_owned();
    let login = params.url_username.clone().map(|user| (user, password)).or_else(|| url.credentials.clone());
    let bearer = params.token.as_deref().map(|token| format!("Bearer {token}"));
    if let Some(value) = bearer.or_else(|| login.as_ref().map(basic)) {
        headers.set("Authorization", value);
    }
    headers
}

/// The secrets that are not declared as parameters, longest first.
fn secrets(params: &Params, url: &Url, headers: &Headers) -> Vec<String> {
    let mut secrets: Vec<String> = url.credentials.iter().map(|(_, password)| password.clone()).collect();
    for (name, value) in &headers.0 {
        let name = name.to_ascii_lowercase();
        if ["auth", "key", "token", "secret", "password", "cookie"].iter().any(|word| name.contains(word)) {
            secrets.push(value.split_once(' ').map_or(value.as_str(), |(_scheme, secret)| secret).into());
        }
    }
    let mut pending: Vec<&Json> = params.secret_attributes.values().collect();
    while let Some(value) = pending.pop() {
        match value {
            Json::Object(map) => pending.extend(map.values()),
            Json::Array(items) => pending.extend(items),
            Json::String(_) | Json::Number(_) => secrets.push(to_str(value)),
            _ => {}
        }
    }
    secrets.retain(|secret| !secret.is_empty());
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets
}

struct Api<'p> {
    params: &'p Params,
    client: ApiClient<'p>,
}

impl Api<'_> {
    fn converge(&self, target: &mut Target) -> Result {
        let params = self.params;
        params.creation.check()?;
        if params.id.as_ref().is_some_and(|id| id.contains("********") || id == CENSORED_VALUE) {
            return Err(failure!("The id has been masked, since it holds the text of a secret.").parameter("id"));
        }
        if params.idempotency_header.as_ref().is_some_and(|name| name.trim().is_empty()) {
            return Err(failure!("idempotency_header is empty.").parameter("idempotency_header"));
        }
        let url = match (&params.id, &params.action, params.state) {
            (None, None, State::Present) => return self.create(target),
            (None, ..) => return Err(failure!("A deletion or an action needs an id.").parameter("id")),
            (_, Some(_), State::Absent) => {
                return Err(failure!("An action cannot go with `state: absent`.").parameter("action"));
            }
            (Some(id), ..) => below(self.client.home, &segment(id, "id")?),
        };
        params.creation.warn_if_given(target);
        let seen = self.client.get(target, &url)?;
        if params.state == State::Absent && seen.is_gone() {
            if self.client.get(target, self.client.home)?.is_gone() {
                target.warn(format!("{} does not exist either. Check `url`.", self.client.home));
            }
            return Ok(JsonMap::new());
        }
        let seen = seen.succeeded()?;
        let current = self.resource_in(&seen)?;
        match (&params.action, params.state) {
            (Some(action), _) => self.act(target, &url, action, &current),
            (_, State::Absent) => self.delete(target, &url, &seen, &current),
            _ => self.update(target, &url, &seen, &current),
        }
    }

    fn create(&self, target: &mut Target) -> Result {
        let (params, lists) = (self.params, self.lists(false));
        let key = params.creation.key(target, &params.attributes)?;
        if let Some(key) = &key {
            let mut url = self.client.home.clone();
            for (name, value) in &params.query {
                url = match value {
                    Json::String(text) => with_query(&url, name, text),
                    Json::Bool(_) | Json::Number(_) => with_query(&url, name, &value.to_string()),
                    _ => return Err(failure!("'{name}' in query must be a single value.").parameter("query")),
                };
            }
            let existing = params.paging.list(target, &self.client, &url)?;
            if let Some(found) = existing.iter().find(|resource| differences(key, resource, lists).is_empty()) {
                return Ok(fields! { resource: found, differences: differences(&params.attributes, found, lists) });
            }
        }
        let call = ApiCall::create(self.client.home, &merged(&params.attributes, &params.secret_attributes));
        let answer = self.attempt(target, &call.with_token(params.idempotency_header.as_deref()))?;
        // 303 says where the new resource is.
        let answer =
            answer.map(|answer| if answer.status == 303 { Ok(answer) } else { answer.succeeded() }).transpose()?;
        let created = answer.and_then(|answer| self.created(target, &answer));
        if let (Some(key), Some(created)) = (&key, &created)
            && let names @ [_, ..] = differences(key, created, lists).as_slice()
        {
            let names = names.join(", ");
            target
                .warn(format!("The new resource differs in {names}, so the next run may create another. See key_by."));
        }
        let result = fields! { resource: created.as_ref().unwrap_or(&params.attributes) };
        Ok(merged(&result, &diff(target, &JsonMap::new(), &params.attributes)))
    }

    /// The creation has happened, so not learning its outcome is no failure.
    fn created(&self, target: &Target, answer: &ApiAnswer) -> Option<JsonMap> {
        let created = self.resource_in(answer).ok().filter(|_| answer.status != 303).or_else(|| {
            let url = answer.url.join(answer.headers.get("location")?)?;
            self.resource_in(&self.client.get(target, &url).ok()?.succeeded().ok()?).ok()
        });
        if created.is_none() {
            target.warn("The API did not return the new resource, so `resource` holds only the task's attributes.");
        }
        created
    }

    fn update(&self, target: &mut Target, url: &Url, seen: &ApiAnswer, current: &JsonMap) -> Result {
        let (params, lists) = (self.params, self.lists(true));
        let names = differences(&params.attributes, current, lists);
        if names.is_empty() {
            if !params.secret_attributes.is_empty() && params.attributes.is_empty() {
                return Err(failure!("secret_attributes cannot be compared, so alone they never cause an update.")
                    .hint("Change another attribute with them, or use an action."));
            }
            return Ok(fields! { resource: current, differences: names });
        }
        let expected = merged(current, &pick(&params.attributes, &names));
        let mut body = merged(&expected, &params.secret_attributes);
        if params.update_method == Method::Patch {
            body.retain(|name, _| names.contains(&name.as_str()) || params.secret_attributes.contains_key(name));
        }
        let method = if params.update_method == Method::Patch { "PATCH" } else { "PUT" };
        let answer = self.change(target, &ApiCall::new(method, url, Some(&body)).if_still(seen))?;
        let updated = answer.and_then(|answer| self.resource_in(&answer).ok());
        if let Some(updated) = &updated
            && let left @ [_, ..] = differences(&params.attributes, updated, lists).as_slice()
        {
            target.warn(format!("The API's answer to the update still differs in {}.", left.join(", ")));
        }
        let result = fields! { resource: updated.as_ref().unwrap_or(&expected), differences: names };
        Ok(merged(&result, &diff(target, &pick(current, &names), &pick(&expected, &names))))
    }

    fn delete(&self, target: &mut Target, url: &Url, seen: &ApiAnswer, current: &JsonMap) -> Result {
        let call = ApiCall::new("DELETE", url, None).if_still(seen);
        // A repeated deletion finds nothing if the attempt before it worked, so that is a success.
        if let Some(answer) = self.attempt(target, &call)?.filter(|answer| !answer.is_gone()) {
            answer.succeeded()?;
        }
        Ok(merged(&fields! { resource: current }, &diff(target, current, &JsonMap::new())))
    }

    fn act(&self, target: &mut Target, url: &Url, action: &str, current: &JsonMap) -> Result {
        let mut url = url.clone();
        for step in action.split('/') {
            url = below(&url, &segment(step, "action")?);
        }
        let body = merged(&self.params.attributes, &self.params.secret_attributes);
        let call = ApiCall::action(&url, Some(&body).filter(|body| !body.is_empty()));
        let answer = self.change(target, &call.with_token(self.params.idempotency_header.as_deref()))?;
        Ok(fields! { resource: current, response: answer.and_then(|answer| answer.json().ok()) })
    }

    /// Sends a call that changes something, and takes any status for an answer. Gives `None` in check mode.
    fn attempt(&self, target: &mut Target, call: &ApiCall) -> Result<Option<ApiAnswer>> {
        target.apply(step::Custom(|target: &Target| self.client.send(target, call)))
    }

    fn change(&self, target: &mut Target, call: &ApiCall) -> Result<Option<ApiAnswer>> {
        self.attempt(target, call)?.map(ApiAnswer::succeeded).transpose()
    }

    fn resource_in(&self, answer: &ApiAnswer) -> Result<JsonMap> {
        let body = answer.json()?;
        let resource = self.params.resource_field.as_ref().map_or(Some(&body), |path| field(&body, path));
        resource.and_then(Json::as_object).cloned().ok_or_else(|| {
            failure!("The answer from {} has no object where the resource is expected.", answer.url)
                .hint("`resource_field` says where in an answer the resource is.")
        })
    }

    fn lists(&self, is_ordered_by_default: bool) -> Lists {
        if self.params.ordered_lists.unwrap_or(is_ordered_by_default) { Lists::InOrder } else { Lists::AnyOrder }
    }
}
