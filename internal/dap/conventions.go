package dap

import "fmt"

// A client says in initialize how it counts lines and writes paths.

// lineOffset is what to add to a client's line to have Lua's.
func (c *session) lineOffset() int {
	if c.client.LinesStartAt1 {
		return 0
	}
	return 1
}

// parseSourcePath returns the file that the path of a client's source names.
func (c *session) parseSourcePath(text string) (filePath, error) {
	if c.client.PathFormat == "uri" && !uriPrefix().MatchString(text) {
		return filePath{}, fmt.Errorf("path is %q, want a file: URI", text)
	}
	return parsePath(text)
}

// formatSourcePath undoes parseSourcePath.
func (c *session) formatSourcePath(p filePath) string {
	if c.client.PathFormat == "uri" {
		return p.uri()
	}
	return p.String()
}
