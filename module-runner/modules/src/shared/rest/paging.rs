//! All pages of a listing, or a failure. A part of a listing would make what exists look missing.

use std::collections::HashSet;

use http_client::{Url, header_parameter};
use pycompat::json::to_str;
use sdk::prelude::*;

use super::{ApiAnswer, ApiClient, field, with_query};

const HOW_TO_PAGE: &str = "Say how to get there, with `next_field`, `next_header` or `page_parameter`.";
const PAGE_LIMIT: usize = 10_000;

/// Names by which APIs say that there is more, in lower case and without punctuation.
const SIGNS_OF_MORE: &str = "next nextpage nextpagetoken nextpageurl nexttoken nextcursor nextlink nexturl nextmarker \
                             nextoffset continuationtoken hasmore istruncated continue remainingitemcount";
/// Names for the number of all resources, and of all pages.
const TOTALS: &str = "total totalcount totalitems totalresults totalsize totalelements count";
const PAGE_TOTALS: &str = "totalpages pagecount lastpage";

params! {
    #[derive(Default)]
    Paging {
        /// Where a page has its list, such as `items` or `data.servers`. By default the page is the list.
        items_field: Option<String>,
        /// The header that has the next page's URL or token. By default a `Link` header with `rel="next"` is followed.
        next_header: Option<String>,
        /// Where a page has the next one's URL or token, such as `meta.next`.
        next_field: Option<String>,
        /// The query parameter that takes the token. Without it, `next_header` or `next_field` holds a URL.
        token_parameter: Option<String>,
        /// The query parameter that takes a page's number, be the first 0 or 1. An empty page is the last.
        page_parameter: Option<String>,
        /// The query parameter that takes the number of resources to skip. An empty page is the last.
        offset_parameter: Option<String>,
        /// Where a page has the number of all resources, if not in an `X-Total-Count` header. A listing with fewer fails.
        total_field: Option<String>,
    }
    rules [Rule::MutuallyExclusive(&["next_header", "next_field", "page_parameter", "offset_parameter"])]
}

impl Paging {
    pub fn list(&self, target: &Target, client: &ApiClient, first: &Url) -> Result<Vec<JsonMap>> {
        if self.token_parameter.is_some() && self.next_header.is_none() && self.next_field.is_none() {
            return Err(failure!("token_parameter needs next_header or next_field.").parameter("token_parameter"));
        }
        // The task may not choose the first page, since that would hide the pages before it.
        for name in [&self.token_parameter, &self.page_parameter, &self.offset_parameter].into_iter().flatten() {
            if first.resource.split(['?', '&']).any(|pair| pair.split_once('=').is_some_and(|pair| pair.0 == name)) {
                return Err(failure!("The listing's URL sets '{name}', which paging must set.").hint("Leave it out."));
            }
        }
        let incomplete = |why: &str| failure!("The listing of {first} is incomplete: {why}.");
        let (mut resources, mut seen, mut visited) = (Vec::new(), HashSet::new(), HashSet::new());
        let (mut url, mut total) = (first.clone(), None);
        for number in 1..=PAGE_LIMIT {
            if !visited.insert(url.to_string()) {
                return Err(incomplete("its pages lead in a circle"));
            }
            let answer = client.get(target, &url)?;
            let page = match answer.status {
                200 | 206 => answer.json()?,
                204 => Json::Null,
                _ => return Err(answer.failure()),
            };
            let items: &[Json] = if answer.status == 204 { &[] } else { self.items(&page, &url)? };
            let known = resources.len();
            for item in items {
                let resource = item.as_object().ok_or_else(|| failure!("{url} lists something that is no object."))?;
                seen.insert(resource.get("id").unwrap_or(item).to_string());
                resources.push(resource.clone());
            }
            total = self.total(&answer, &page, items.is_empty())?.or(total);
            let is_short = total.is_some_and(|total| seen.len() < total);

            let next = match (&self.page_parameter, &self.offset_parameter) {
                (None, None) => match self.pointer(first, &answer, &page)? {
                    None if number == 1 => match self.count_of_more(&page, items.len()) {
                        Some(name) => {
                            return Err(incomplete(&format!("'{name}' says that there is more")).hint(HOW_TO_PAGE));
                        }
                        None => None,
                    },
                    next => next,
                },
                _ if items.is_empty() || (self.total_field.is_some() && !is_short) => None,
                // The first request names no page, so the second may get the same one. No later one may.
                _ if number > 2 && resources[..known].ends_with(&resources[known..]) => {
                    return Err(incomplete("the server sends the same page again").hint(
                        "Check the parameter's name. If the last page is repeated by design, set `total_field`.",
                    ));
                }
                (Some(name), _) => Some(with_query(first, name, &number.to_string())),
                (_, Some(name)) => Some(with_query(first, name, &resources.len().to_string())),
            };
            match next {
                Some(next) => url = next,
                None if is_short => {
                    return Err(incomplete(&format!("it has {} of {} resources", seen.len(), total.unwrap_or(0))));
                }
                None if answer.status == 206 && total.is_none() => return Err(incomplete("its last page is partial")),
                None => return Ok(resources),
            }
        }
        Err(incomplete(&format!("it has more than {PAGE_LIMIT} pages")))
    }

    /// What shows that the only page is not all: a count, or a field that `next_field` misspells.
    fn count_of_more<'p>(&self, page: &'p Json, listed: usize) -> Option<&'p str> {
        let wanted = self.next_field.as_deref().and_then(|path| path.rsplit('.').next());
        page.as_object()?.iter().find_map(|(name, value)| {
            let is_over =
                |names: &str, limit| names.split(' ').any(|it| it == plain(name)) && value.as_u64() > Some(limit);
            let is_near = |wanted| wanted != name && pycompat::spelling::nearest(wanted, [name.as_str()]).is_some();
            let is_meant = wanted.is_some_and(is_near) && value.as_str().is_some_and(|text| !text.is_empty());
            let is_counted = self.total_field.is_none() && (is_over(TOTALS, listed as u64) || is_over(PAGE_TOTALS, 1));
            if is_counted || is_meant { Some(name.as_str()) } else { self.count_of_more(value, listed) }
        })
    }

    fn items<'p>(&self, page: &'p Json, url: &Url) -> Result<&'p [Json]> {
        match self.items_field.as_ref().map_or(Some(page), |path| field(page, path)) {
            Some(Json::Array(items)) => Ok(items),
            _ => Err(failure!("The answer to GET {url} has no list where one is expected.")
                .hint("`items_field` says where in a page the list is.")
                .with(fields! { body: page })),
        }
    }

    fn total(&self, answer: &ApiAnswer, page: &Json, is_empty: bool) -> Result<Option<usize>> {
        let Some(path) = &self.total_field else {
            return Ok(answer.headers.get("x-total-count").and_then(|total| total.trim().parse().ok()));
        };
        match field(page, path).and_then(|total| to_str(total).parse().ok()) {
            None if !is_empty => Err(failure!("{} has no number at '{path}'.", answer.url).parameter("total_field")),
            total => Ok(total),
        }
    }

    /// The page that this one points to.
    fn pointer(&self, first: &Url, answer: &ApiAnswer, page: &Json) -> Result<Option<Url>> {
        let pointer = match (&self.next_header, &self.next_field) {
            (Some(name), _) => answer.headers.get(name).map(str::to_owned),
            (_, Some(path)) => field(page, path).filter(|value| !value.is_null() && **value != false).map(to_str),
            _ => next_link(answer).map(str::to_owned),
        };
        match (pointer.filter(|pointer| !pointer.is_empty()), &self.token_parameter) {
            (Some(token), Some(name)) => Ok(Some(with_query(first, name, &token))),
            (Some(link), None) if link.contains(['/', '?']) => {
                answer.url.join(&link).map(Some).ok_or_else(|| failure!("The next page's URL is malformed: {link}"))
            }
            (Some(token), None) => Err(failure!("The next page of {first} is given as '{token}', which is no URL.")
                .hint("Name the query parameter that takes it in `token_parameter`.")),
            (None, _) => match sign_of_more(answer, page) {
                Some(name) => Err(failure!("The listing of {first} is incomplete: '{name}' says that there is more.")
                    .hint(HOW_TO_PAGE)),
                None => Ok(None),
            },
        }
    }
}

fn next_link(answer: &ApiAnswer) -> Option<&str> {
    answer.headers.all("link").find_map(next_in)
}

fn next_in(header: &str) -> Option<&str> {
    header.split('<').filter_map(|link| link.split_once('>')).find_map(|(url, parameters)| {
        let relations = header_parameter(parameters.trim_end_matches([',', ' ']), ';', "rel")?;
        relations.split_whitespace().any(|relation| relation.eq_ignore_ascii_case("next")).then_some(url)
    })
}

/// On what looks like the last page, a header or a field that betrays paging which the task does not describe.
fn sign_of_more<'p>(answer: &'p ApiAnswer, page: &'p Json) -> Option<&'p str> {
    let mut headers = answer.headers.0.iter().filter(|(_, value)| !matches!(value.trim(), "" | "false" | "0"));
    let header = headers.find(|(name, _)| means_more(name)).map(|(name, _)| name.as_str());
    next_link(answer).map(|_| "Link").or(header).or_else(|| field_meaning_more(page))
}

fn field_meaning_more(value: &Json) -> Option<&str> {
    value.as_object()?.iter().find_map(|(name, inner)| {
        let is_set = !inner.is_null() && *inner != false && *inner != "" && *inner != 0;
        let links_on = inner.as_array().is_some_and(|links| links.iter().any(|link| link["rel"] == "next"));
        if links_on || (is_set && means_more(name)) { Some(name.as_str()) } else { field_meaning_more(inner) }
    })
}

fn means_more(name: &str) -> bool {
    SIGNS_OF_MORE.split(' ').any(|sign| plain(name).ends_with(sign))
}

fn plain(name: &str) -> String {
    name.to_ascii_lowercase().replace(['-', '_'], "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_link_is_found_among_others() {
        assert_eq!(next_in(r#"</a?x=1,2>; rel="prev", </b?x=3,4>; title="t"; rel="last NEXT""#), Some("/b?x=3,4"));
        assert_eq!(next_in("</b>;rel=next, </c>;rel=last"), Some("/b"));
        assert_eq!(next_in(r#"</next>; rel="prev""#), None);
    }

    #[test]
    fn counts_links_and_misspelt_fields_show_that_there_is_more() {
        use serde_json::json;
        let paging = Paging { next_field: Some("meta.cursr".into()), ..Paging::default() };
        for page in [json!({"total": 5}), json!({"meta": {"total_pages": 3}}), json!({"meta": {"cursor": "2"}})] {
            assert!(paging.count_of_more(&page, 2).is_some(), "{page}");
        }
        assert_eq!(paging.count_of_more(&json!({"total": 2, "total_pages": 1, "items": [{"count": 9}]}), 2), None);
        assert_eq!(field_meaning_more(&json!({"links": [{"rel": "next"}]})), Some("links"));
    }

    #[test]
    fn signs_of_more_are_told_from_other_names() {
        assert!(["opc-next-page", "nextPageToken", "@odata.nextLink", "has_more"].into_iter().all(means_more));
        assert!(!["x-csrf-token", "x-nextjs-cache", "context"].into_iter().any(means_more));
    }
}
