"""A policy that Rollcage exported, and the ROS 2 node that runs it."""
