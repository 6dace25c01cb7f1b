// Package version holds the version of this build.
package version

// Version is stamped by the Makefile.
var Version = "dev"

// Image returns the default name of the image that holds this version's commands.
func Image() string { return "ballast:" + Version }
