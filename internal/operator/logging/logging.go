// Package logging makes log15 the one sink of everything that the operator logs.
package logging

import (
	"fmt"
	"io"
	"slices"

	"github.com/go-logr/logr"
	"github.com/inconshreveable/log15"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// New returns a logger that writes up to a log15 level, as logfmt or as JSON.
func New(to io.Writer, level int, json bool) logr.Logger {
	format := log15.LogfmtFormat()
	if json {
		format = log15.JsonFormat()
	}
	root := log15.New()
	root.SetHandler(log15.LvlFilterHandler(log15.Lvl(level), log15.StreamHandler(to, format)))
	return logr.New(sink{root: root, level: log15.Lvl(level)})
}

// Capture sends the logs of client-go and controller-runtime to a logger.
func Capture(logger logr.Logger) {
	klog.SetLogger(logger)
	ctrllog.SetLogger(logger)
}

// sink maps logr's verbosity 0 to info and 1 to debug, and drops the rest.
type sink struct {
	root   log15.Logger
	level  log15.Lvl
	name   string
	values []any
}

func (sink) Init(logr.RuntimeInfo) {}

func (s sink) Enabled(verbosity int) bool { return log15.LvlInfo+log15.Lvl(verbosity) <= s.level }

func (s sink) Info(verbosity int, message string, values ...any) {
	if verbosity == 0 {
		s.root.Info(message, s.context(values)...)
	} else {
		s.root.Debug(message, s.context(values)...)
	}
}

func (s sink) Error(err error, message string, values ...any) {
	if err != nil {
		values = append(slices.Clip(values), "err", err)
	}
	s.root.Error(message, s.context(values)...)
}

func (s sink) WithValues(values ...any) logr.LogSink {
	s.values = slices.Concat(s.values, values)
	return s
}

func (s sink) WithName(name string) logr.LogSink {
	if s.name != "" {
		name = fmt.Sprint(s.name, ".", name)
	}
	s.name = name
	return s
}

// context returns the keys and values of one line: the logger's name, its own values, and the call's.
func (s sink) context(values []any) []any {
	if s.name == "" {
		return slices.Concat(s.values, values)
	}
	return slices.Concat([]any{"logger", s.name}, s.values, values)
}
