//! A step's `checkpoint`: how its program is asked to save, and how often.

use super::pipeline::Draft;
use super::texts::Texts;
use super::yaml::Kind;
use super::{Reading, SpecError, keys, units};

/// Those that programs handle by custom, and that nothing else sends to an attempt.
const SIGNALS: [(&str, i32); 8] = [
    ("USR1", libc::SIGUSR1),
    ("USR2", libc::SIGUSR2),
    ("TERM", libc::SIGTERM),
    ("INT", libc::SIGINT),
    ("HUP", libc::SIGHUP),
    ("QUIT", libc::SIGQUIT),
    ("ALRM", libc::SIGALRM),
    ("XCPU", libc::SIGXCPU),
];

/// Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Checkpointing {
    pub signal: i32,
    pub grace: f64,
    pub every: Option<f64>,
    /// Whether the step names `{{checkpoint}}`. One that does not must look after its state itself.
    pub has_folder: bool,
}

impl Checkpointing {
    const DEFAULT: Checkpointing =
        Checkpointing { signal: libc::SIGUSR1, grace: 60.0, every: Some(3600.0), has_folder: true };

    /// To be called when all of the step's `texts` have been read.
    pub(super) fn read(draft: &Draft, texts: &Texts, reading: &mut Reading) -> Result<Option<Self>, SpecError> {
        let slot = texts.vocabulary.checkpoint_slot();
        let mention = texts.mentions.iter().find(|mention| mention.named.contains(&slot));
        match (Checkpointing::as_written(draft)?, mention) {
            (None, Some(mention)) => {
                let message = format!("step `{}` uses `checkpoint` but does not say how it is saved", draft.name);
                let help = "add `checkpoint: {signal: USR1}`, with the signal on which the program saves and exits";
                Err(mention.origin.error_at_name("checkpoint", message).help(help))
            }
            // Given for all steps, it passes over those that have nothing to save.
            (Some(_), None) if draft.inherits("checkpoint") => Ok(None),
            (Some(written), None) => {
                reading.notes.push(format!(
                    "step `{}` never names `{{{{checkpoint}}}}`, so what it saves is not protected from a crash and \
                     does not follow it to another host",
                    draft.name
                ));
                Ok(Some(Checkpointing { has_folder: false, ..written }))
            }
            (written, _) => Ok(written),
        }
    }

    fn as_written(draft: &Draft) -> Result<Option<Checkpointing>, SpecError> {
        let (default, Some(node)) = (Checkpointing::DEFAULT, draft.get("checkpoint")) else { return Ok(None) };
        if let Kind::Scalar(text) = &node.kind {
            let expected = "`true`, `false` or a mapping such as {signal: USR1, grace: 1m}";
            return Ok(units::boolean(text).map_err(|_| node.expected(expected))?.then_some(default));
        }
        keys::check(node, "under `checkpoint`", &[keys::CHECKPOINT])?;
        let signal = node.get("signal").map(|node| {
            let text = node.scalar("the name of a signal")?.to_ascii_uppercase();
            let named = SIGNALS.iter().find(|(name, _)| *name == text.strip_prefix("SIG").unwrap_or(&text));
            named.map_or_else(|| keys::choice(node, &SIGNALS), |(_, number)| Ok(*number))
        });
        Ok(Some(Checkpointing {
            signal: signal.transpose()?.unwrap_or(default.signal),
            grace: keys::optional(node, "grace", units::duration)?.unwrap_or(default.grace),
            every: keys::optional(node, "every", interval)?.unwrap_or(default.every),
            ..default
        }))
    }
}

fn interval(text: &str) -> Result<Option<f64>, &'static str> {
    match text.eq_ignore_ascii_case("never") {
        true => Ok(None),
        false => units::duration(text).map(Some).map_err(|_| "a duration such as 30m, 1.5h or 1:30:00, or `never`"),
    }
}
