// Package version holds the version of this build.
package version

// Version is stamped by the Makefile.
var Version = "dev"
