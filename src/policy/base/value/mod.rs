//! Options and servers' JSON may have any shape, so they reach the policy as one loosely typed tree.

mod read;

pub use read::Misshapen;

/// A copy of a host value.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Absent,
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    List(Vec<Value>),
    Map(Vec<(String, Value)>),
    Function,
    /// A class instance, or something nested too deeply to copy.
    Opaque,
}

static ABSENT: Value = Value::Absent;

impl Value {
    pub fn get(&self, key: &str) -> &Value {
        self.entries().iter().find(|(name, _)| name == key).map_or(&ABSENT, |(_, value)| value)
    }

    /// What is set under a path of keys with dots between them, where `*` stands for each item of a list.
    pub fn find(&self, path: &str) -> Vec<&Value> {
        let mut found = Vec::new();
        self.find_into(Some(path), &mut found);
        found
    }

    fn find_into<'a>(&'a self, path: Option<&str>, found: &mut Vec<&'a Value>) {
        if matches!(self, Value::Absent | Value::Null) {
            return;
        }
        let Some(path) = path else { return found.push(self) };
        let (key, rest) = path.split_once('.').map_or((path, None), |(key, rest)| (key, Some(rest)));
        for child in if key == "*" { self.items() } else { std::slice::from_ref(self.get(key)) } {
            child.find_into(rest, found);
        }
    }

    pub fn at(&self, index: usize) -> &Value {
        self.items().get(index).unwrap_or(&ABSENT)
    }

    pub fn entries(&self) -> &[(String, Value)] {
        if let Value::Map(entries) = self { entries } else { &[] }
    }

    pub fn items(&self) -> &[Value] {
        if let Value::List(items) = self { items } else { &[] }
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = self { Some(text) } else { None }
    }

    pub fn number(&self) -> Option<f64> {
        if let Value::Number(number) = self { Some(*number) } else { None }
    }

    pub fn bool(&self) -> Option<bool> {
        if let Value::Bool(flag) = self { Some(*flag) } else { None }
    }

    /// The trimmed text under `key`; empty when there is none.
    pub fn text_of(&self, key: &str) -> &str {
        self.get(key).text().unwrap_or("").trim_ascii()
    }

    /// The number under `key`; zero when there is none.
    pub fn number_of(&self, key: &str) -> f64 {
        self.get(key).number().unwrap_or(0.0)
    }

    pub fn is_true(&self, key: &str) -> bool {
        matches!(self.get(key), Value::Bool(true))
    }

    pub fn has(&self, key: &str) -> bool {
        !matches!(self.get(key), Value::Absent | Value::Null)
    }

    pub fn is_map(&self) -> bool {
        matches!(self, Value::Map(_))
    }
}
