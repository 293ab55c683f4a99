//! Writing a policy and changing one.

mod deploy;
mod replay;
