//! A run's record, folded into the answers that its calls need.
//!
//! It lives in memory, so the file holds no index of anyone's words, and the way that text is
//! split can improve without a migration. A process reads a run once, and from then on only what
//! was added, so a step costs the same however long the run is.

use std::collections::{BTreeMap, HashMap};

use super::inputs::{self, Input};
use crate::advice::Passages;
use crate::grounding::Lexicon;
use crate::ledger::{Records, RunRow};
use crate::model::event::{Act, Body, Event, Filing, Position, Sight, Start};
use crate::model::time::Millis;
use crate::model::{Error, Id, Scope, Value};
use crate::policy::{Policy, Reading};
use crate::rules::document::hash;
use crate::rules::gate::target_key;
use crate::rules::origin::Label;
use crate::rules::places::Places;

type Result<T> = std::result::Result<T, Error>;

pub(super) struct Context {
    pub run: Position,
    pub policy: Policy,
    pub scope: Scope,
    /// A revocation changes what earlier events mean, so the context is then folded anew.
    pub revoked_at: Option<Position>,
    /// The observations and claims that the run may cite, and whether each was revealed.
    pub shown: HashMap<Position, bool>,
    /// The run's own claims, by [`filing_key`].
    pub filed: HashMap<Id, Position>,
    pub scratchpad: BTreeMap<String, Position>,
    pub approvals: Vec<Approval>,
    /// The latest call for each of the policy's readings, by its number, and each target.
    calls: HashMap<(usize, Id), Position>,
    /// The latest erased call to each source. It might have been about any target.
    erased_calls: HashMap<String, Position>,
    events: Vec<Position>,
    lexicon: Lazy<Lexicon>,
    passages: Lazy<Passages>,
    places: Lazy<(Places, Vec<Sight>)>,
}

pub(super) struct Approval {
    pub position: Position,
    pub time: Millis,
    pub call: Id,
}

/// An index that reads the run's text only when a call needs it.
#[derive(Default)]
struct Lazy<T> {
    index: T,
    events_read: usize,
}

impl<T> Lazy<T> {
    fn catch_up(
        &mut self,
        records: Records<'_>,
        policy: &Policy,
        events: &[Position],
        learn: impl Fn(&mut T, &Input),
    ) -> Result<&T> {
        for &position in &events[self.events_read..] {
            let inputs = inputs::of(records, policy.rules(), records.event(position)?)?;
            inputs
                .iter()
                .filter(|input| !input.is_revoked())
                .for_each(|i| learn(&mut self.index, i));
            self.events_read += 1;
        }
        Ok(&self.index)
    }
}

pub(super) fn call_key(action: &str, args: &Value) -> Id {
    hash(&Value::Array(vec![action.into(), args.clone()]))
}

/// Equal for two filings of the same claim.
pub(super) fn filing_key(content_json: &str, filing: &Filing) -> Id {
    let mut hasher = blake3::Hasher::new();
    for position in filing.evidence.iter().chain([&0]).chain(&filing.supersedes) {
        hasher.update(&position.to_be_bytes());
    }
    Id(hasher.update(content_json.as_bytes()).finalize().into())
}

impl Context {
    pub(super) fn new(policy: Policy, run: &RunRow) -> Self {
        Self {
            run: run.position,
            policy,
            scope: Scope::new(),
            revoked_at: run.revoked_at,
            shown: HashMap::new(),
            filed: HashMap::new(),
            scratchpad: BTreeMap::new(),
            approvals: Vec::new(),
            calls: HashMap::new(),
            erased_calls: HashMap::new(),
            events: Vec::new(),
            lexicon: Lazy::default(),
            passages: Lazy::default(),
            places: Lazy::default(),
        }
    }

    pub(super) fn last(&self) -> Option<Position> {
        self.events.last().copied()
    }

    pub(super) fn catch_up(&mut self, records: Records<'_>, last: Position) -> Result<()> {
        // Positions only, since a long run's content would not fit in memory.
        let (mut unread, mut next) = (Vec::new(), Some(last));
        while let Some(position) = next.filter(|_| next != self.last()) {
            unread.push(position);
            next = records.event(position)?.header.previous;
        }
        unread
            .into_iter()
            .rev()
            .try_for_each(|position| self.follow(records, &*records.event(position)?))
    }

    pub(super) fn follow(&mut self, records: Records<'_>, event: &Event) -> Result<()> {
        let Event { position, header, body, .. } = event;
        match (&header.act, body) {
            (Act::Begin { start, .. }, _) => self.begin(start, event.content()),
            (Act::Observe(_), _) => self.observe(event),
            (Act::Reveal { item }, _) => self.shown.extend([(*item, true)]),
            (Act::Recall { claims }, _) => self.shown.extend(claims.iter().map(|c| (*c, false))),
            (Act::Claim(filing), Body::Kept { json, .. }) => {
                self.filed.insert(filing_key(json, filing), *position);
            }
            // Whoever approved before a revocation did not know what the run had been shown.
            (Act::Approve { decision }, _) if Some(*position) > self.revoked_at => {
                let asked = records.event(*decision)?;
                let call = call_key(asked.content()["action"].text(), &asked.content()["args"]);
                self.approvals.push(Approval { position: *position, time: header.time, call });
            }
            (Act::Decide(decide), _) => {
                self.approvals.retain(|a| Some(a.position) != decide.approval)
            }
            _ => {}
        }
        self.events.push(*position);
        Ok(())
    }

    fn begin(&mut self, start: &Start, content: &Value) {
        self.scope = Scope::from_content(content);
        match start {
            Start::Verifier { given, .. } => {
                self.shown.extend(given.iter().map(|sight| (sight.observation, sight.revealed)));
            }
            Start::Restart { scratchpad, .. } => self.scratchpad.extend(scratchpad.iter().cloned()),
            Start::Fresh | Start::Child { .. } => {}
        }
    }

    fn observe(&mut self, event: &Event) {
        let Some(observe) = event.observe() else { return };
        let rules = self.policy.rules();
        self.shown.insert(event.position, false);
        if event.is_erased() {
            self.erased_calls.insert(observe.source.clone(), event.position);
        }
        for (number, reading) in rules.readings().enumerate() {
            if reading.source == observe.source {
                let args = &event.content()["args"];
                let bound = reading.same.keys().chain(reading.with.keys());
                self.calls
                    .insert((number, target_key(bound.map(|name| &args[name]))), event.position);
            }
        }
        for (name, slot) in
            rules.scratchpad.iter().filter(|(_, slot)| slot.source == observe.source)
        {
            let labels = super::seen::labels(rules, observe);
            let found = labels.field(&event.content()["body"], &slot.field);
            // An erased call may have written the field, so it hides any older value.
            if event.is_erased() || matches!(found, Some((_, Label::Trusted))) {
                self.scratchpad.insert(name.clone(), event.position);
            }
        }
    }

    pub(super) fn latest_call(&self, reading: &Reading, target: Id) -> Option<Position> {
        let number =
            self.policy.rules().readings().position(|known| std::ptr::eq(known, reading))?;
        self.calls.get(&(number, target)).max(self.erased_calls.get(&reading.source)).copied()
    }

    pub(super) fn lexicon(&mut self, records: Records<'_>) -> Result<&Lexicon> {
        let rules = self.policy.rules();
        self.lexicon.catch_up(records, &self.policy, &self.events, |lexicon, input| {
            match input.heard(rules) {
                Some(heard) => lexicon.hear(&heard),
                None => lexicon.say(input.value()),
            }
        })
    }

    pub(super) fn passages(&mut self, records: Records<'_>) -> Result<&Passages> {
        let rules = self.policy.rules();
        self.passages.catch_up(records, &self.policy, &self.events, |passages, input| {
            input.heard(rules).iter().for_each(|heard| passages.hear(heard));
        })
    }

    pub(super) fn lexicon_and_passages(
        &mut self,
        records: Records<'_>,
    ) -> Result<(&Lexicon, &Passages)> {
        self.lexicon(records)?;
        self.passages(records)?;
        Ok((&self.lexicon.index, &self.passages.index))
    }

    /// Only observations are places: no claim, summary or computed field meets a condition.
    pub(super) fn index_places(&mut self, records: Records<'_>) -> Result<()> {
        let rules = self.policy.rules();
        let learn = |(places, sights): &mut (Places, Vec<Sight>), input: &Input| {
            if let Input::Observation(seen) = input {
                seen.places(rules, |origin, field| places.add(sights.len(), origin, field));
                sights.push(seen.sight());
            }
        };
        self.places.catch_up(records, &self.policy, &self.events, learn).map(drop)
    }

    /// As of the last [`index_places`](Self::index_places), with the observation for each number.
    pub(super) fn places(&self) -> &(Places, Vec<Sight>) {
        &self.places.index
    }

    pub(super) fn weight(&self) -> usize {
        let indexes = self.lexicon.index.weight() + self.passages.index.weight();
        1024 + 128 * self.events.len() + indexes + self.places.index.0.weight()
    }
}
