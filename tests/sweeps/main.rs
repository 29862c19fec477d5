//! The product as its users meet it: real processes, driven only through the command line.

mod cleaning;
mod comparing;
mod ecosystem;
mod examples;
mod exporting;
mod failing;
mod finishing;
mod formats;
mod interrupting;
mod layers;
mod manual;
mod picking;
mod pipelines;
mod project;
mod queues;
mod racing;
mod released;
mod reporting;
mod resuming;
mod running;
mod saving;
mod simulating;
mod staleness;
mod starting;
mod steering;
mod watching;
