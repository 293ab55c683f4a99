//! Looking through a run's record for the source of an argument (rule 11).

use super::context::Context;
use crate::ledger::Records;
use crate::model::event::Position;
use crate::model::{Error, Origin};
use crate::policy::Argument;
use crate::rules::gate::sources::{self, Demand, Sourcing};
use crate::rules::seen::Seen;

impl Context {
    pub(super) fn sourcing<'v>(
        &self,
        records: Records<'_>,
        argument: &Argument,
        demands: Vec<Demand<'v>>,
    ) -> Result<Sourcing<'v>, Error> {
        // The items of a list mostly have one source, so the last one read is kept.
        let (mut found, mut last_read) = (Vec::new(), None);
        for demand in demands {
            match self.source_of(records, argument, &demand, &mut last_read)? {
                Some(source) => found.push(source),
                None => return Ok(Sourcing { found, lacking: Some(demand) }),
            }
        }
        Ok(Sourcing { found, lacking: None })
    }

    fn source_of(
        &self,
        records: Records<'_>,
        argument: &Argument,
        demand: &Demand<'_>,
        last_read: &mut Option<Seen>,
    ) -> Result<Option<Position>, Error> {
        let Demand { wanted: Some(wanted), worst } = demand else { return Ok(None) };
        let (places, sights) = self.places();
        let origins = Origin::ALL.into_iter().filter(|origin| origin <= worst);
        for (origin, place) in
            origins.flat_map(|o| places.candidates(wanted, o).map(move |p| (o, p)))
        {
            let seen = match last_read.take().filter(|seen| seen.sight() == sights[place]) {
                Some(seen) => last_read.insert(seen),
                None => last_read.insert(records.seen(sights[place])?),
            };
            if sources::gives(seen, wanted, origin, argument, self.policy.declared()) {
                return Ok(Some(seen.event.position));
            }
        }
        Ok(None)
    }
}
