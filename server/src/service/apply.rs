//! The JSON interface: a host's requests, and a person's answers.

use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::response::Response;
use hearsaydb::{Consent, Id, Objection, RefusalCode, Value, limits};
use serde::Deserialize;
use serde_json::json;

use super::Service;
use super::access::Caller;
use super::limits::{BATCH, Weight};
use super::refusal::{Refusal, json_reply};

const LIGHT_BYTES: usize = 16 << 10;

fn read(body: &[u8]) -> hearsaydb::Result<Value> {
    match std::io::read_to_string(hearsaydb::decode_text(body)) {
        Ok(text) => Ok(text.parse()?),
        Err(_) => RefusalCode::Malformed.refuse("the body is not UTF-8 text"),
    }
}

pub async fn apply(Extension(caller): Extension<Caller>, body: Bytes) -> Result<Response, Refusal> {
    let tenant = caller.tenant()?.signed(&caller.name);
    // A large body is read on the store's threads. A batch shares its commit with nobody.
    let small = (body.len() <= LIGHT_BYTES).then(|| read(&body));
    let is_light = matches!(&small, Some(Ok(request)) if request["requests"].is_null());
    let weight = if is_light { Weight::Light } else { Weight::Heavy };
    let reply = caller.token.share.in_store(weight, move || {
        let request = small.unwrap_or_else(|| read(&body))?;
        let parts = request["requests"].as_array().unwrap_or_default().len();
        limits::check("a batch for the service", parts, BATCH, "requests")?;
        tenant.apply(request)
    });
    reply.await.map(json_reply)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    decision: String,
    approved: bool,
    reason: String,
    /// With an approval, whether the values that it asked about become known.
    #[serde(default)]
    remember: bool,
    /// With a decline, what the model is told.
    tell: Option<String>,
}

pub async fn answer(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    body: Bytes,
) -> Result<Response, Refusal> {
    let answer: Answer =
        serde_json::from_slice(&body).map_err(|why| Refusal::malformed(why.to_string()))?;
    let (operator, tenant) = (service.store.operator(&caller.name), caller.token.tenant.clone());
    let answered = caller.token.share.in_store(Weight::Heavy, move || {
        let ask: Id = answer.decision.parse()?;
        if !tenant.map_or(Ok(true), |tenant| tenant.owns(ask))? {
            return RefusalCode::UnknownId.refuse(format!("this store has no record {ask:.12}"));
        }
        match (answer.approved, answer.tell) {
            (true, None) => {
                operator.approve(ask, Consent::new(answer.reason).remember(answer.remember))
            }
            (true, Some(_)) => {
                RefusalCode::Malformed.refuse("only a decline can tell the model why")
            }
            (false, _) if answer.remember => {
                RefusalCode::Malformed.refuse("only an approval can remember")
            }
            (false, tell) => {
                operator.decline(ask, Objection::new(&answer.reason).tell(tell.unwrap_or_default()))
            }
        }
    });
    Ok(json_reply(json!({"ok": true, "id": answered.await?}).to_string()))
}
