// Package e2e tests the operator, as a process, against a real control plane.
//
// Tests that mostly wait run in parallel. Those that train, or that depend on a short
// Lease or deadline, run first and alone, so that no other test here starves them.
package e2e
