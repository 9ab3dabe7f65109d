// Package daptest is a client of the Debug Adapter Protocol, for tests. It ends the
// test if a server breaks the protocol's rules of numbering and order.
package daptest

import (
	"bufio"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	protocol "github.com/google/go-dap"
)

// patience is how long a test waits before it takes the server to hang.
const patience = time.Minute

// Args is the arguments of a request.
type Args map[string]any

// A Client is for the goroutine of its test.
type Client struct {
	t        testing.TB
	w        io.Writer
	incoming chan []byte // closed when the connection ends

	sent, received int
	events         []message // those that no one has asked for yet, but for output
	output         map[string]string
}

// A message is a response or an event.
type message struct {
	Seq        int
	Type       string
	Event      string
	Command    string
	RequestSeq int `json:"request_seq"`
	Success    bool
	Message    string
	Body       json.RawMessage
}

// New returns a client that has sent nothing yet.
func New(t testing.TB, r io.Reader, w io.Writer) *Client {
	c := &Client{t: t, w: w, incoming: make(chan []byte, 1024), output: map[string]string{}}
	go func() {
		defer close(c.incoming)
		for in := bufio.NewReader(r); ; {
			raw, err := protocol.ReadBaseMessage(in)
			if err != nil {
				return
			}
			select {
			case c.incoming <- raw:
			case <-t.Context().Done():
				return
			}
		}
	}()
	return c
}

func (c *Client) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// receive returns the next message, after keeping it if it is an event.
func (c *Client) receive() (m message, ok bool) {
	c.t.Helper()
	var raw []byte
	select {
	case raw, ok = <-c.incoming:
	case <-time.After(patience):
		c.t.Fatalf("the server is silent, after events %s and output %.300q", c.eventNames(), c.output)
	}
	if !ok {
		return m, false
	}
	_, err := protocol.DecodeProtocolMessage(raw)
	c.check(err)
	c.check(json.Unmarshal(raw, &m))
	if c.received++; m.Seq != c.received {
		c.t.Fatalf("message %d is %s", c.received, raw)
	}
	if m.Event == "output" {
		body := decode[protocol.OutputEventBody](c, m.Body)
		c.output[body.Category] += body.Output
	} else if m.Type == "event" {
		c.events = append(c.events, m)
	}
	return m, true
}

func (c *Client) next(awaited string) message {
	c.t.Helper()
	m, ok := c.receive()
	if !ok {
		c.t.Fatalf("the connection ended before %s, after events %s and output %.300q", awaited, c.eventNames(), c.output)
	}
	return m
}

func (c *Client) eventNames() string {
	var names []string
	for _, m := range c.events {
		names = append(names, m.Event)
	}
	return strings.Join(names, " ")
}

func decode[Body any](c *Client, raw json.RawMessage) (body Body) {
	c.t.Helper()
	if raw != nil {
		c.check(json.Unmarshal(raw, &body))
	}
	return body
}

// A Request has been sent.
type Request struct {
	Seq     int
	command string
}

// Send sends a request, and does not wait for its response.
func (c *Client) Send(command string, args Args) Request {
	c.t.Helper()
	c.sent++
	request := Args{"seq": c.sent, "type": "request", "command": command}
	if args != nil {
		request["arguments"] = args
	}
	raw, err := json.Marshal(request)
	c.check(err)
	c.check(protocol.WriteBaseMessage(c.w, raw))
	return Request{c.sent, command}
}

// response returns the next response, which must be that to r.
func (c *Client) response(r Request) message {
	c.t.Helper()
	for {
		if m := c.next("the response to " + r.command); m.Type != "response" {
			continue
		} else if m.RequestSeq != r.Seq || m.Command != r.command {
			c.t.Fatalf("the response to %v is to {%d %s}", r, m.RequestSeq, m.Command)
		} else {
			return m
		}
	}
}

// Result returns the body of the response to a request that must succeed.
func Result[Body any](c *Client, r Request) Body {
	c.t.Helper()
	m := c.response(r)
	if !m.Success {
		c.t.Fatalf("%s failed: %s", r.command, m.Message)
	}
	return decode[Body](c, m.Body)
}

// Failure returns the short and the long form of the error of a request that must fail.
func (c *Client) Failure(r Request) (string, *protocol.ErrorMessage) {
	c.t.Helper()
	m := c.response(r)
	if m.Success {
		c.t.Fatalf("%s succeeded: %s", r.command, m.Body)
	}
	return m.Message, decode[protocol.ErrorResponseBody](c, m.Body).Error
}

// Ask sends a request that must succeed, and returns the body of its response.
func Ask[Body any](c *Client, command string, args Args) Body {
	c.t.Helper()
	return Result[Body](c, c.Send(command, args))
}

// Do is Ask for when the body is of no interest.
func (c *Client) Do(command string, args Args) {
	c.t.Helper()
	Ask[struct{}](c, command, args)
}

// Refused sends a request that must fail with a message that has text in it.
func (c *Client) Refused(command string, args Args, text string) {
	c.t.Helper()
	if got, _ := c.Failure(c.Send(command, args)); !strings.Contains(got, text) {
		c.t.Errorf("%s failed with %q, want %q", command, got, text)
	}
}

// Event returns the body of the next event other than output, which must have this name.
func Event[Body any](c *Client, name string) Body {
	c.t.Helper()
	for len(c.events) == 0 {
		c.next("the event " + name)
	}
	m := c.events[0]
	if c.events = c.events[1:]; m.Event != name {
		c.t.Fatalf("the event is %s %s, want %s", m.Event, m.Body, name)
	}
	return decode[Body](c, m.Body)
}

// Expect is Event for when the body is of no interest.
func (c *Client) Expect(name string) {
	c.t.Helper()
	Event[struct{}](c, name)
}

// Output returns the output of a category that has come since it was last called.
func (c *Client) Output(category string) string {
	defer delete(c.output, category)
	return c.output[category]
}

// AwaitOutput is Output once that has text in it.
func (c *Client) AwaitOutput(category, text string) string {
	c.t.Helper()
	for !strings.Contains(c.output[category], text) {
		c.next("the output " + text)
	}
	return c.Output(category)
}

// Rest waits for the connection to end, and returns the names of the events that are left.
func (c *Client) Rest() string {
	c.t.Helper()
	for {
		if m, ok := c.receive(); !ok {
			return c.eventNames()
		} else if m.Type != "event" {
			c.t.Fatalf("a response to %s is left", m.Command)
		}
	}
}
