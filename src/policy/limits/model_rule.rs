//! What an endpoint calls the model that a request's body names.

use crate::policy::base::{Checked, Field};

#[derive(Default)]
pub enum ModelRule {
    #[default]
    Same,
    Always(String),
    /// It serves only these of the caller's models.
    Map(Vec<Alias>),
}

pub struct Alias {
    callers: String,
    own: String,
}

impl ModelRule {
    pub fn read(field: Field) -> Checked<ModelRule> {
        const EXPECTED: &str = "a model's name, or an object that maps names to names";
        if !field.value.is_map() {
            field.require(!field.text().is_empty(), EXPECTED)?;
            return Ok(ModelRule::Always(field.text().into()));
        }
        let mut aliases = Vec::new();
        field.each_inside(&mut |alias| {
            aliases.push(Alias { callers: alias.name.into(), own: alias.text().into() });
            field.require(!alias.text().is_empty(), EXPECTED)
        })?;
        Ok(ModelRule::Map(aliases))
    }

    pub fn serves(&self, model: Option<&str>) -> bool {
        !matches!(self, ModelRule::Map(_)) || model.is_none() || self.replacement(model).is_some()
    }

    /// `None` leaves the body as it is.
    pub fn replacement(&self, model: Option<&str>) -> Option<&str> {
        let model = model?;
        match self {
            ModelRule::Same => None,
            ModelRule::Always(own) => Some(own),
            ModelRule::Map(aliases) => Some(&aliases.iter().find(|alias| alias.callers == model)?.own),
        }
    }
}
