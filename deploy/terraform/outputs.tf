output "store_url" {
  description = "Set SQSWARD_STORE_URL to this, for sqsward dlq to show why each message failed."
  value       = "dynamodb://${local.table}"
}

output "task_role" {
  description = "Name of the role. Attach to it what your app needs."
  value       = aws_iam_role.task.name
}

output "security_group_id" {
  description = "Admit it to whatever your app calls."
  value       = aws_security_group.this.id
}

output "log_group" {
  description = "Where both containers log."
  value       = aws_cloudwatch_log_group.this.name
}
