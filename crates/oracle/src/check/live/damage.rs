//! Saved states that aren't as they were written.

use fastrand::Rng;

use super::script::script;
use crate::Arriving;
use crate::check::judge::Judge;

const ATTEMPTS: usize = 12;

/// Damage is refused and changes nothing. If the checksum was made to fit, no later call panics.
/// Says whether the case had a state to damage.
pub fn damaged_states(arriving: &Arriving) -> bool {
    let judge = Judge::new(&arriving.case);
    let Some(plan) = judge.plan().filter(|plan| plan.live().is_ok()) else { return false };
    let rng = &mut Rng::with_seed(arriving.case.seed);
    let steps = script(arriving, &judge);
    let (before, after) = steps.split_at(rng.usize(..steps.len()));
    let mut live = plan.live().expect("it has been made before");
    // The plan's description is most of a small state, and any change to that is refused at once.
    let empty = live.save().expect("a saved state");
    before.iter().for_each(|step| _ = step.run(&mut live));
    let saved = live.save().expect("a saved state");
    let shared = empty.iter().zip(&saved).take_while(|(a, b)| a == b).count();

    for _ in 0..ATTEMPTS {
        let from = if rng.u8(..8) == 0 { 0 } else { shared.min(saved.len() - 1) };
        let mut bytes = damaged(&saved, from, rng);
        if bytes == saved {
            continue;
        }
        live.restore(&bytes).expect_err("damaged bytes");
        assert!(live.save().expect("a saved state") == saved, "a refusal has changed the state");

        let Some((body, checksum)) = bytes.split_last_chunk_mut() else { continue };
        *checksum = crc32fast::hash(body).to_le_bytes();
        let mut forged = plan.live().expect("it has been made before");
        if forged.restore(&bytes).is_ok() {
            _ = forged.keys();
            _ = forged.save();
            after.iter().for_each(|step| _ = step.run(&mut forged));
        }
    }
    true
}

/// It changes nothing before `from`.
fn damaged(saved: &[u8], from: usize, rng: &mut Rng) -> Vec<u8> {
    let mut bytes = saved.to_vec();
    let at = rng.usize(from..bytes.len());
    let end = bytes.len().min(at + rng.usize(1..=8));
    match rng.u8(..12) {
        0 => bytes.truncate(at),
        1 => bytes.insert(at, rng.u8(..)),
        2 | 3 => bytes[at..end].fill([0, 0x7f, 0xff][rng.usize(..3)]),
        4..=6 => bytes[at] = bytes[at].wrapping_add([1, 0xff][rng.usize(..2)]),
        _ => bytes[at] ^= 1 << rng.u8(..8),
    }
    bytes
}
