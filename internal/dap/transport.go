package dap

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	protocol "github.com/google/go-dap"
)

// A transport is the two ends of a connection. Any goroutine may send.
type transport struct {
	// ctx ends with the connection.
	ctx       context.Context
	closeConn context.CancelFunc

	sending sync.Mutex
	w       io.Writer
	seq     int
	// partial has the start of a character that the last output of each category split.
	partial map[string]string

	mu      sync.Mutex
	pending map[*request]bool // read, and not yet answered
}

// A request has a context that the client can cancel.
type request struct {
	protocol.Request
	message   protocol.Message // or nil, with decodeErr
	decodeErr error
	raw       []byte

	ctx    context.Context
	cancel context.CancelFunc
}

const (
	// maxMessage bounds a message with its header, which the library would read without end.
	maxMessage = 5 << 20
	// A client that takes no message for this long has vanished.
	writeTimeout = 30 * time.Second
)

var errMalformed = errors.New("malformed message")

// read passes on requests until the input ends. It cancels without waiting for the
// session, which may be busy with an evaluation.
func (w *transport) read(r io.Reader, requests chan<- *request) error {
	limited := &io.LimitedReader{R: r}
	for in := bufio.NewReader(limited); ; {
		limited.N = maxMessage
		raw, err := protocol.ReadBaseMessage(in)
		_, badHeader := errors.AsType[*protocol.BaseProtocolError](err)
		switch {
		case badHeader || errors.Is(err, strconv.ErrRange):
			return fmt.Errorf("%w: %.200v", errMalformed, err)
		case err != nil && limited.N == 0:
			return fmt.Errorf("%w: its header has no end", errMalformed)
		case err != nil:
			return nil // the client has vanished
		}
		req := &request{raw: raw}
		if err := json.Unmarshal(raw, &req.Request); err != nil {
			return fmt.Errorf("%w: %v", errMalformed, err)
		} else if req.Type != "request" {
			return fmt.Errorf("%w: its type is %.40q, want \"request\"", errMalformed, req.Type)
		}
		if req.message, req.decodeErr = protocol.DecodeProtocolMessage(raw); req.decodeErr != nil {
			req.message = nil
		}
		w.register(req)
		select {
		case requests <- req:
		case <-w.ctx.Done():
			return nil
		}
	}
}

func (w *transport) register(req *request) {
	switch m := req.message.(type) {
	case *protocol.CancelRequest:
		w.cancelIf(func(r *request) bool { return m.Arguments != nil && r.Seq == m.Arguments.RequestId })
	case *protocol.DisconnectRequest, *protocol.TerminateRequest:
		w.cancelIf(func(*request) bool { return true })
	}
	req.ctx, req.cancel = context.WithCancel(w.ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending[req] = true
}

func (w *transport) cancelIf(chosen func(*request) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for req := range w.pending {
		if chosen(req) {
			req.cancel()
		}
	}
}

// respond answers req with a response, or with err if that is not nil.
func (w *transport) respond(req *request, response protocol.ResponseMessage, err error) {
	short := ""
	if err != nil {
		var long *protocol.ErrorMessage
		short, long = describe(err)
		long.ShowUser = req.Command == "initialize" || req.Command == "launch" || req.Command == "attach"
		response = &protocol.ErrorResponse{Body: protocol.ErrorResponseBody{Error: long}}
	}
	w.mu.Lock()
	delete(w.pending, req)
	w.mu.Unlock()
	req.cancel()

	header := response.GetResponse()
	*header = protocol.Response{RequestSeq: req.Seq, Command: req.Command, Success: err == nil, Message: short}
	header.Type = "response"
	w.sending.Lock()
	defer w.sending.Unlock()
	w.write(&header.ProtocolMessage, response)
}

// describe returns the forms of an error that are for a client and for its user.
func describe(err error) (short string, long *protocol.ErrorMessage) {
	const failed, notStopped, cancelled = 1, 2, 3
	short = err.Error()
	long = &protocol.ErrorMessage{Id: failed, Format: short}
	if strings.Contains(short, "{") { // which in a format starts a variable
		long.Format, long.Variables = "{text}", map[string]string{"text": short}
	}
	switch {
	case errors.Is(err, errNotStopped):
		short, long.Id = "notStopped", notStopped
	case errors.Is(err, context.Canceled):
		short, long.Id = "cancelled", cancelled
	}
	return short, long
}

func (w *transport) event(name string, event protocol.EventMessage) {
	w.sending.Lock()
	defer w.sending.Unlock()
	w.writeEvent(name, event)
}

func (w *transport) writeEvent(name string, event protocol.EventMessage) {
	header := event.GetEvent()
	header.Type, header.Event = "event", name
	w.write(&header.ProtocolMessage, event)
}

func (w *transport) write(header *protocol.ProtocolMessage, m protocol.Message) {
	if w.ctx.Err() != nil {
		return
	}
	if conn, ok := w.w.(net.Conn); ok {
		_ = conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // the write tells of a closed connection
	}
	w.seq++
	if header.Seq = w.seq; protocol.WriteProtocolMessage(w.w, m) != nil {
		w.closeConn()
	}
}

// outputChunk keeps an event well within what clients read.
const outputChunk = 64 << 10

// output sends what a script has written. JSON cannot hold part of a character.
func (w *transport) output(text string, stderr bool) {
	category := "stdout"
	if stderr {
		category = "stderr"
	}
	w.sending.Lock()
	defer w.sending.Unlock()
	for text != "" {
		n := min(len(text), outputChunk)
		chunk := w.partial[category] + text[:n]
		end := len(chunk)
		for i := end - 1; i >= max(len(chunk)-utf8.UTFMax, 0); i-- {
			if utf8.RuneStart(chunk[i]) && !utf8.FullRuneInString(chunk[i:]) {
				end = i
			}
		}
		if text, w.partial[category] = text[n:], strings.Clone(chunk[end:]); end > 0 {
			w.writeEvent("output", &protocol.OutputEvent{Body: protocol.OutputEventBody{Category: category, Output: chunk[:end]}})
		}
	}
}
