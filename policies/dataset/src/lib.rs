//! Datasets in the format of LeRobot.
