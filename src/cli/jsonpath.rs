//! kubectl's JSONPath: single paths, and templates with `range`. A field that is null counts as absent.

use std::{iter::Peekable, str::Chars, str::FromStr};

use jsonpath_rust::{
    parser::{model::JpQuery, parse_json_path},
    query::js_path_process,
};
use serde_json::Value;

use super::output;

/// A path such as `.cause.type`, with or without its braces and its first dot.
#[derive(Clone, Debug)]
pub struct JsonPath(JpQuery);

impl JsonPath {
    pub fn select<'a>(&self, document: &'a Value) -> Vec<&'a Value> {
        let found = js_path_process(&self.0, document).into_iter().flatten();
        found
            .map(|found| found.val)
            .filter(|value| !value.is_null())
            .collect()
    }

    /// What it selects, as kubectl prints it.
    pub fn text(&self, document: &Value, separator: &str) -> String {
        let text = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        self.select(document)
            .into_iter()
            .map(text)
            .collect::<Vec<_>>()
            .join(separator)
    }
}

impl FromStr for JsonPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let path = text
            .strip_prefix('{')
            .and_then(|rest| rest.strip_suffix('}'))
            .unwrap_or(text)
            .trim();
        let standard = to_standard(path.trim_start_matches(['$', '@']));
        let of_item = standard
            .split_once("['items']")
            .and_then(|(_, rest)| rest.split_once(']'))
            .map_or(&standard[1..], |(_, rest)| rest);
        if ["['metadata']", "['spec']", "['status']['"]
            .iter()
            .any(|field| of_item.starts_with(field))
        {
            return Err(format!(
                "{path} is a path into Kubernetes' JSON; fleetwatch's has .name, .labels and more, as -o json shows"
            ));
        }
        parse_json_path(&standard)
            .map(Self)
            .map_err(|_| format!("{path:?} is not a JSONPath, such as .cause.type"))
    }
}

/// Rewrites a path as RFC 9535 has it. kubectl allows a field such as `.example\.com/tier`, which the standard must quote.
fn to_standard(path: &str) -> String {
    let dotted = format!(
        "{}{path}",
        if path.starts_with(['.', '[']) {
            ""
        } else {
            "."
        }
    );
    let mut standard = String::from("$");
    let mut letters = dotted.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '.' if standard.ends_with(['$', '@', ']']) => {
                standard.extend(letters.next_if_eq(&'.').map(|_| ".."));
                match field(&mut letters).as_str() {
                    "" => {}
                    "*" => standard += "[*]",
                    name => standard += &format!("['{name}']"),
                }
            }
            '"' | '\'' => standard += &quoted(letter, &mut letters).replace("\\.", "."),
            _ => standard.push(letter),
        }
    }
    standard
}

fn field(letters: &mut Peekable<Chars>) -> String {
    let mut name = String::new();
    while let Some(letter) = letters.next_if(|&letter| !" .,[]()=!<>'\"".contains(letter)) {
        name.extend(if letter == '\\' {
            letters.next()
        } else {
            Some(letter)
        });
    }
    name
}

/// A string with its quotes, the first of which has been read.
fn quoted(quote: char, letters: &mut Peekable<Chars>) -> String {
    let mut text = String::from(quote);
    while let Some(letter) = letters.next() {
        text.push(letter);
        match letter {
            '\\' => text.extend(letters.next()),
            _ if letter == quote => break,
            _ => {}
        }
    }
    text
}

/// The value of `-o jsonpath=`.
#[derive(Clone, Debug)]
pub struct JsonPathTemplate(Vec<TemplateNode>);

#[derive(Clone, Debug)]
enum TemplateNode {
    Text(String),
    Path(JsonPath),
    Range(JsonPath, JsonPathTemplate),
}

impl JsonPathTemplate {
    pub fn render(&self, document: &Value) -> String {
        let render = |node: &TemplateNode| match node {
            TemplateNode::Text(text) => text.clone(),
            TemplateNode::Path(path) => output::escape_but_layout(&path.text(document, " ")),
            TemplateNode::Range(path, body) => path
                .select(document)
                .into_iter()
                .map(|item| body.render(item))
                .collect(),
        };
        self.0.iter().map(render).collect()
    }

    /// Reads up to the `{end}` of a range, or else to the end of the text.
    fn parse(letters: &mut Peekable<Chars>, is_in_range: bool) -> Result<Self, String> {
        let mut nodes = Vec::new();
        loop {
            nodes.push(TemplateNode::Text(
                std::iter::from_fn(|| letters.next_if(|&letter| letter != '{')).collect(),
            ));
            let action = letters.next().map(|_| action(letters)).transpose()?;
            nodes.push(match action.as_deref().map(str::trim) {
                None if is_in_range => return Err("a {range} has no {end}".into()),
                Some("end") if !is_in_range => return Err("an {end} has no {range}".into()),
                None | Some("end") => return Ok(Self(nodes)),
                Some(string) if string.starts_with(['"', '\'']) => {
                    let json = string
                        .strip_prefix('\'')
                        .and_then(|rest| rest.strip_suffix('\''))
                        .map(|text| format!("\"{text}\""));
                    let text = serde_json::from_str(json.as_deref().unwrap_or(string));
                    TemplateNode::Text(text.map_err(|_| format!("{string} is not a string"))?)
                }
                Some(action) => match action.strip_prefix("range ") {
                    Some(path) => TemplateNode::Range(path.parse()?, Self::parse(letters, true)?),
                    None => TemplateNode::Path(action.parse()?),
                },
            });
        }
    }
}

/// What stands between two braces, the first of which has been read.
fn action(letters: &mut Peekable<Chars>) -> Result<String, String> {
    let mut action = String::new();
    loop {
        match letters.next().ok_or("a { is not closed")? {
            '}' => return Ok(action),
            quote @ ('"' | '\'') => action += &quoted(quote, letters),
            letter => action.push(letter),
        }
    }
}

impl FromStr for JsonPathTemplate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.contains('{') {
            return Err("put each path in braces, as in jsonpath='{.items[*].name}'".into());
        }
        Self::parse(&mut text.chars().peekable(), false)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// tests/e2e compares other templates with the real kubectl.
    #[test]
    fn null_is_absent_and_control_characters_stay_text() {
        let list = json!({"items": [{"cause": null}, {"cause": {"message": "a\n\u{1b}[2J"}}]});
        let template: JsonPathTemplate = "{range .items[*]}<{.cause.message}{.cause.code}>{end}"
            .parse()
            .unwrap();
        assert_eq!(template.render(&list), "<><a\n\\u{1b}[2J>");
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, error) in [
            ("{.items[}", "is not a JSONPath"),
            ("{.name", "not closed"),
            ("{range .items[*]}", "no {end}"),
            ("{end}", "no {range}"),
            (".name", "in braces"),
            ("{.items[*].metadata.name}", "Kubernetes' JSON"),
            ("{.status.conditions}", "Kubernetes' JSON"),
        ] {
            assert!(
                text.parse::<JsonPathTemplate>()
                    .unwrap_err()
                    .contains(error),
                "{text}"
            );
        }
    }
}
