package forward

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sqsward/sqsward/worker"
)

// envPrefix is not SQSWARD_, because a command may run sqsward, which would
// take such variables for its settings.
const envPrefix = "SQS_MESSAGE_"

// asVariables stays under the 32 KiB that Windows allows a variable; past
// 128 KiB, Linux would not start the command either.
var asVariables = carrier{
	budget: 30 << 10,
	rename: func(name string) string { return envPrefix + "ATTR_" + variableName(name) },
	admits: isVariableValue,
}

// baseEnvironment is what every run of a command gets. Inherited facts are
// about some other message, as when a handler starts a worker of its own.
func baseEnvironment(inherited []string, added map[string]string) ([]string, error) {
	env := slices.DeleteFunc(slices.Clone(inherited), func(entry string) bool { return strings.HasPrefix(entry, envPrefix) })
	for name, value := range added {
		if name == "" || strings.ContainsAny(name, "=\x00") || !isVariableValue(value) {
			return nil, fmt.Errorf("the variable %q cannot be set; a name cannot hold =, and neither it nor its value a NUL", name)
		}
		env = append(env, name+"="+value)
	}
	return env, nil
}

func environmentFor(m *worker.Message, facts map[string]string, base []string) []string {
	env := slices.Clip(base)
	set := func(name, value string) {
		if value != "" && isVariableValue(value) {
			env = append(env, name+"="+value)
		}
	}
	set(envPrefix+"ID", m.ID)
	set(envPrefix+"QUEUE", m.Queue)
	set(envPrefix+"RECEIVE_COUNT", strconv.Itoa(m.ReceiveCount))
	set(envPrefix+"FIRST_RECEIVED_AT", timestamp(m.FirstReceivedAt))
	set(envPrefix+"MAX_RECEIVES", limit(m.MaxReceives))
	set(envPrefix+"SENT_AT", timestamp(m.SentAt))
	set(envPrefix+"GROUP_ID", m.GroupID)
	set(envPrefix+"IDEMPOTENCY_KEY", portableKey(m.IdempotencyKey))
	set("TRACEPARENT", traceValue(m.Attributes["traceparent"].Value))
	set("TRACESTATE", traceValue(m.Attributes["tracestate"].Value))
	set("_X_AMZN_TRACE_ID", traceValue(m.TraceHeader))
	set(envPrefix+"OMITTED_ATTRS", asVariables.carry(m.Attributes, set))
	for name, value := range facts {
		set(envPrefix+variableName(name), value)
	}
	return env
}

// variableName makes a name that a shell can expand.
func variableName(name string) string {
	return strings.ToUpper(strings.Map(func(r rune) rune {
		if isAlphanumeric(r) {
			return r
		}
		return '_'
	}, name))
}

func isVariableValue(value string) bool { return !strings.Contains(value, "\x00") }
