package config

import "time"

// Host holds the settings for running on ECS and EC2.
type Host struct {
	ECS  ECS  `key:"ecs"`
	Spot Spot `key:"spot"`
}

// ECS holds the settings of task scale-in protection and of scaling.
type ECS struct {
	Protection    bool          `key:"protection" help:"Keep ECS from stopping this task while a handler runs."`
	MaxProtection time.Duration `key:"max_protection" default:"30m" min:"1m" max:"48h" help:"How long a busy task keeps starting jobs before it finishes them, so that a deployment can replace it."`
	Service       string        `key:"service" help:"Name under which each task reports the CloudWatch metrics Backlog and Busy, for the service to scale on."`
}

// Spot holds the settings for EC2 Spot instances.
type Spot struct {
	Drain       bool   `key:"drain" help:"Stop as on SIGTERM when the instance gets a Spot interruption notice."`
	MetadataURL string `key:"metadata_url" help:"Address of the instance metadata service. By default the AWS SDK's."`
}

func (s *Spot) validate(check checker) {
	check.url("metadata_url", s.MetadataURL, "http://127.0.0.1:1338")
}
