//! What has been learned about how steps and resources behave.
