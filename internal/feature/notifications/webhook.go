package notifications

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ballast/ballast/internal/operator/version"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

const (
	requestTimeout = 10 * time.Second
	// maxRetryAfter bounds the wait that a target can ask for.
	maxRetryAfter = 10 * time.Minute
	// maxAnswerBytes is how much of an answer is read and dropped, so that its connection can be used again.
	maxAnswerBytes = 4 << 10
)

// message is the body that a json target gets.
type message struct {
	ID      string               `json:"id"`
	Event   v1.NotificationEvent `json:"event"`
	Time    time.Time            `json:"time"`
	Job     jobReference         `json:"job"`
	Message string               `json:"message"`
}

type jobReference struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}

func newMessage(job *v1.TrainingJob, item v1.Notification) message {
	return message{
		ID:      item.ID,
		Event:   item.Event,
		Time:    item.Time.UTC(),
		Job:     jobReference{Namespace: job.Namespace, Name: job.Name, UID: job.UID},
		Message: item.Message,
	}
}

// formats makes the body of a request, for each value of a target's format.
var formats = map[string]func(message) any{
	"json":  func(m message) any { return m },
	"slack": slackBody,
}

// slackText keeps a job's words from becoming a link, a mention or formatting.
// They stand in a code block, which a backtick would end.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")

func slackBody(m message) any {
	text := fmt.Sprintf("%s: `%s/%s`\n```\n%s\n```\n`%s`",
		m.Event, m.Job.Namespace, m.Job.Name, slackText.Replace(m.Message), slackText.Replace(m.ID))
	return map[string]any{"text": text, "unfurl_links": false, "unfurl_media": false}
}

// webhookClient follows no redirect, which could lead anywhere in the cluster.
var webhookClient = &http.Client{
	Timeout:       requestTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// failure describes a failed try.
type failure struct {
	// problem is for the job's owner, and cause, which may name the host, for the admin.
	problem string
	cause   error
	// final says that another try would fail too.
	final bool
	// retryAfter is the wait that the target asked for, if any.
	retryAfter time.Duration
}

// send makes one try, and returns nil if the target has accepted the message.
func (t *target) send(ctx context.Context, m message) *failure {
	// The body holds only text and a time, and the URL was checked when it was read.
	body, _ := json.Marshal(formats[t.Format](m))
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, t.URL, bytes.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "ballast/"+version.Version)
	request.Header.Set("Idempotency-Key", m.ID)
	for name, value := range t.Headers {
		request.Header.Set(name, value)
	}
	response, err := webhookClient.Do(request)
	if err != nil {
		// The outer error quotes the URL.
		return &failure{problem: "The target did not answer; the operator's log says why.", cause: errors.Unwrap(err)}
	}
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes)
	_ = response.Body.Close()

	code := response.StatusCode
	if code >= http.StatusOK && code < http.StatusMultipleChoices {
		return nil
	}
	transient := code >= http.StatusInternalServerError || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return &failure{
		problem:    fmt.Sprintf("The target answered %d %s.", code, http.StatusText(code)),
		final:      !transient,
		retryAfter: min(time.Duration(seconds)*time.Second, maxRetryAfter),
	}
}
