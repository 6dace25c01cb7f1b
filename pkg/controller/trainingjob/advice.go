package trainingjob

import (
	"github.com/ballast/ballast/internal/job/extension"
)

// failOnAdvice ends a job that an extension has given up.
func (p *pass) failOnAdvice() {
	for _, advice := range p.advice {
		if advice.FailReason != "" && !p.finished() {
			p.fail(advice.FailReason, "%s", advice.FailMessage)
		}
	}
}

// hold returns the first extension's reason for one kind of hold, or nothing.
func (p *pass) hold(kind func(extension.Advice) string) string {
	for _, advice := range p.advice {
		if reason := kind(advice); reason != "" {
			return reason
		}
	}
	return ""
}

func onStart(advice extension.Advice) string { return advice.HoldStart }

func onSuccess(advice extension.Advice) string { return advice.HoldSuccess }

func holdsDeletion(advice extension.Advice) bool { return advice.HoldDeletion }
