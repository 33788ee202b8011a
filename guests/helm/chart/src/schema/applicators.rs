//! The keywords that apply further schemas, to the same value or to its parts.

use go_template::{List, Map, Result, Value};

use super::{Outcome, Validator, assertions::missing_keys};

fn list_at(schema: &Map, keyword: &str) -> Option<List> {
    schema.get(keyword)?.as_list().cloned()
}

impl Validator {
    pub(super) fn combine(
        &mut self,
        schema: &Map,
        value: &Value,
        outcome: &mut Outcome,
    ) -> Result<()> {
        for part in list_at(schema, "allOf").iter().flat_map(|it| it.iter()) {
            outcome.absorb(self.validate(part, value)?);
        }
        for keyword in ["anyOf", "oneOf"] {
            if let Some(choices) = list_at(schema, keyword) {
                self.choose(keyword, &choices, value, outcome)?;
            }
        }
        if let Some(forbidden) = schema.get("not")
            && self.validate(&forbidden, value)?.is_valid()
        {
            self.complain(outcome, "fits a schema that it must not fit");
        }
        if let Some(condition) = schema.get("if") {
            let tested = self.validate(&condition, value)?;
            let branch = if tested.is_valid() { "then" } else { "else" };
            if tested.is_valid() {
                outcome.absorb(tested);
            }
            if let Some(branch) = schema.get(branch) {
                outcome.absorb(self.validate(&branch, value)?);
            }
        }
        Ok(())
    }

    fn choose(
        &mut self,
        keyword: &str,
        choices: &[Value],
        value: &Value,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let mut fitting = 0;
        let mut reasons = Vec::new();
        for choice in choices {
            let tried = self.validate(choice, value)?;
            if tried.is_valid() {
                fitting += 1;
                outcome.absorb(tried);
            } else {
                reasons.extend(tried.problems.into_iter().next());
            }
        }
        if fitting == 0 {
            self.complain(
                outcome,
                &format!("fits none of its {keyword} ({})", reasons.join("; ")),
            );
        } else if fitting > 1 && keyword == "oneOf" {
            self.complain(outcome, "fits more than one of its oneOf");
        }
        Ok(())
    }

    /// Checks a part of the value. `step` is its `.key` or `[index]`.
    fn check_part(
        &mut self,
        step: &str,
        schema: &Value,
        part: &Value,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let length = self.path.len();
        self.path.push_str(step);
        outcome
            .problems
            .extend(self.validate(schema, part)?.problems);
        self.path.truncate(length);
        Ok(())
    }

    pub(super) fn descend_into_map(
        &mut self,
        schema: &Map,
        map: &Map,
        outcome: &mut Outcome,
    ) -> Result<()> {
        for keyword in ["dependencies", "dependentRequired", "dependentSchemas"] {
            for (key, consequence) in schema.map(keyword).iter().flat_map(Map::pairs) {
                if !map.contains(&key) {
                    continue;
                }
                if consequence.as_list().is_none() {
                    outcome.absorb(self.validate(&consequence, &map.clone().into())?);
                } else if let Some(problem) = missing_keys(&consequence, map) {
                    self.complain(outcome, &format!("has {key}, but {problem}"));
                }
            }
        }
        let properties = schema.map("properties");
        let by_pattern = schema
            .map("patternProperties")
            .map(|it| it.pairs())
            .unwrap_or_default();
        let additional = schema.get("additionalProperties");
        let unevaluated = schema.get("unevaluatedProperties");
        let names = schema.get("propertyNames");
        for (key, part) in map.pairs() {
            let mut schemas = Vec::from_iter(properties.as_ref().and_then(|it| it.get(&key)));
            for (source, schema) in &by_pattern {
                if self.pattern(source)?.is_match(&key) {
                    schemas.push(schema.clone());
                }
            }
            if schemas.is_empty() {
                let if_unseen = unevaluated.clone().filter(|_| !outcome.keys.contains(&key));
                schemas.extend(additional.clone().or(if_unseen));
            }
            let step = [".", &key.text()].concat();
            for schema in &schemas {
                self.check_part(&step, schema, &part, outcome)?;
            }
            if let Some(names) = &names {
                self.check_part(&step, names, &key.clone().into(), outcome)?;
            }
            if !schemas.is_empty() {
                outcome.keys.insert(key);
            }
        }
        Ok(())
    }

    pub(super) fn descend_into_list(
        &mut self,
        schema: &Map,
        items: &[Value],
        outcome: &mut Outcome,
    ) -> Result<()> {
        if let Some(wanted) = schema.get("contains") {
            self.count_fitting(schema, &wanted, items, outcome)?;
        }
        // Before 2020, `items` could be the list that `prefixItems` is now.
        let (first, others) = match list_at(schema, "items") {
            Some(first) => (first, schema.get("additionalItems")),
            None => (
                list_at(schema, "prefixItems").unwrap_or_default(),
                schema.get("items"),
            ),
        };
        let unevaluated = schema.get("unevaluatedItems");
        for (index, item) in items.iter().enumerate() {
            let if_unseen = unevaluated
                .as_ref()
                .filter(|_| !outcome.items.contains(&index));
            if let Some(schema) = first.get(index).or(others.as_ref()).or(if_unseen) {
                self.check_part(&format!("[{index}]"), schema, item, outcome)?;
                outcome.items.insert(index);
            }
        }
        Ok(())
    }

    fn count_fitting(
        &mut self,
        schema: &Map,
        wanted: &Value,
        items: &[Value],
        outcome: &mut Outcome,
    ) -> Result<()> {
        let mut fitting = 0.0;
        for (index, item) in items.iter().enumerate() {
            if self.validate(wanted, item)?.is_valid() {
                fitting += 1.0;
                outcome.items.insert(index);
            }
        }
        let bound = |keyword, default| {
            schema
                .get(keyword)
                .and_then(|it| it.as_number())
                .unwrap_or(default)
        };
        if !(bound("minContains", 1.0)..=bound("maxContains", f64::MAX)).contains(&fitting) {
            self.complain(
                outcome,
                &format!("has {fitting} items that fit its `contains`"),
            );
        }
        Ok(())
    }
}
