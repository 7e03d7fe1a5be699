package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/text/advice"
)

// key is what KMS says about a key.
type key struct {
	unusable   string // why nothing can be encrypted or decrypted with it
	awsManaged bool
	policy     policy
}

func (e *exam) readKey(ctx context.Context, id string) (key, error) {
	if strings.Contains(id, "alias/aws/") {
		return key{awsManaged: true}, nil
	}
	client := kms.NewFromConfig(e.aws)
	described, err := client.DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: &id})
	if _, missing := errors.AsType[*types.NotFoundException](err); missing {
		return key{unusable: "does not exist"}, nil
	}
	if err != nil {
		return key{}, err
	}
	switch metadata := described.KeyMetadata; {
	case metadata.KeyManager == types.KeyManagerTypeAws:
		return key{awsManaged: true}, nil
	case metadata.KeyState != types.KeyStateEnabled && metadata.KeyState != types.KeyStateUpdating:
		return key{unusable: "is in the state " + string(metadata.KeyState)}, nil
	}
	out, err := client.GetKeyPolicy(ctx, &kms.GetKeyPolicyInput{KeyId: described.KeyMetadata.Arn, PolicyName: new("default")})
	if err != nil {
		return key{}, err
	}
	p, err := parsePolicy(aws.ToString(out.Policy))
	return key{policy: p}, err
}

func (e *exam) checkEncryption(ctx context.Context, dlq queueinfo.Info) {
	source := e.source
	e.checkQueueKey(ctx, source)
	switch {
	case source.KMSKey == "" && dlq.KMSKey == "":
		e.pass("kms", "Neither queue needs a KMS key.")
	case source.KMSKey == dlq.KMSKey:
	case dlq.KMSKey == "":
		e.add(Finding{
			Check: "kms", Severity: Warning,
			Summary: fmt.Sprintf("%s is encrypted with %s, and %s is not.", source.Name, source.KMSKey, dlq.Name),
			Reason:  "Dead letters stay encrypted with the source's key, so a role with permissions on only the dead-letter queue cannot read or redrive them.",
			Fix:     e.run(advice.SetKey.With(source.KMSKey)),
		})
	default:
		e.checkQueueKey(ctx, dlq)
		if source.KMSKey != "" {
			e.add(Finding{
				Check: "kms", Severity: Warning,
				Summary: fmt.Sprintf("%s is encrypted with %s, and %s with %s.", source.Name, source.KMSKey, dlq.Name, dlq.KMSKey),
				Reason:  "A redrive needs kms:Decrypt on both keys, and kms:GenerateDataKey on the source's.",
				Fix:     "Grant the operator those: " + e.run(advice.Emit.With("iam")) + " prints the policy.",
			})
		}
	}
}

func (e *exam) checkQueueKey(ctx context.Context, queue queueinfo.Info) {
	if queue.KMSKey == "" {
		return
	}
	name := fmt.Sprintf("key %s of %s", queue.KMSKey, queue.Name)
	switch k, err := e.readKey(ctx, queue.KMSKey); {
	case err != nil:
		e.unchecked("kms", "the "+name, err)
	case k.unusable != "":
		fix := "Enable the key or cancel its deletion."
		if !e.IsDLQ {
			fix += " If its name is wrong: " + e.run(advice.SetKey.With("KEY"))
		}
		e.add(Finding{
			Check: "kms", Severity: Error,
			Summary: fmt.Sprintf("The %s %s.", name, k.unusable),
			Reason:  "Messages cannot be sent, received or redriven without it.",
			Fix:     fix,
		})
	case k.policy.confinesToVPC("kms:Decrypt", "kms:GenerateDataKey"):
		e.add(Finding{
			Check: "kms", Severity: Error,
			Summary: fmt.Sprintf("The policy of the %s denies calls from outside a VPC.", name),
			Reason:  "SQS uses the key from outside your VPC, so a redrive will fail.",
			Fix:     vpcExemption,
		})
	default:
		e.pass("kms", "The %s is enabled, and no VPC condition blocks it.", name)
	}
}
