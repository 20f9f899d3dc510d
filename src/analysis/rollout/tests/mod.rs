//! Tests of rollouts and the gate.
