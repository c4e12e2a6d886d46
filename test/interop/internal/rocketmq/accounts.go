package rocketmq

import (
	"cmp"
	"fmt"
	"strings"
)

// The credentials of the account with every right, which any cluster with accounts also has.
const (
	AdminAccessKey = "harness-admin"
	AdminSecretKey = "harness-admin-secret"

	adminCredentials = `{"accessKey":"` + AdminAccessKey + `","secretKey":"` + AdminSecretKey + `"}`
)

// An Account is a user of the brokers. It may join any consumer group.
type Account struct {
	// AccessKey and SecretKey must each be longer than 6 characters.
	AccessKey, SecretKey string
	// Topics holds the account's rights to particular topics.
	Topics map[string]Right
	// OtherTopics is its right to the rest. The default is PublishAndSubscribe.
	OtherTopics Right
}

// A Right says what an account may do with a topic.
type Right string

// The rights to a topic.
const (
	Deny                Right = "DENY"
	Publish             Right = "PUB"
	Subscribe           Right = "SUB"
	PublishAndSubscribe Right = "PUB|SUB"
)

// accountsFile returns the plain_acl.yml of 4.9, which 5.x imports when it starts.
func accountsFile(accounts []Account) string {
	var text strings.Builder
	fmt.Fprintf(&text, "accounts:\n  - accessKey: %q\n    secretKey: %q\n    admin: true\n", AdminAccessKey, AdminSecretKey)
	for _, a := range accounts {
		fmt.Fprintf(&text, "  - accessKey: %q\n    secretKey: %q\n    admin: false\n", a.AccessKey, a.SecretKey)
		fmt.Fprintf(&text, "    defaultGroupPerm: %q\n", PublishAndSubscribe)
		fmt.Fprintf(&text, "    defaultTopicPerm: %q\n    topicPerms:\n", cmp.Or(a.OtherTopics, PublishAndSubscribe))
		for topic, right := range a.Topics {
			fmt.Fprintf(&text, "      - %q\n", topic+"="+string(right))
		}
	}
	return text.String()
}

func accessControlSettings(v Version) settings {
	if v == V4 {
		return settings{"aclEnable": "true"}
	}
	const auth = "org.apache.rocketmq.auth."
	return settings{
		"authenticationEnabled":                "true",
		"authenticationMetadataProvider":       auth + "authentication.provider.LocalAuthenticationMetadataProvider",
		"authorizationEnabled":                 "true",
		"authorizationMetadataProvider":        auth + "authorization.provider.LocalAuthorizationMetadataProvider",
		"migrateAuthFromV1Enabled":             "true",
		"innerClientAuthenticationCredentials": adminCredentials,
	}
}

// proxyAccessControlSettings make a proxy check its clients against the brokers' accounts.
func proxyAccessControlSettings() settings {
	const auth = "org.apache.rocketmq.proxy.auth."
	return settings{
		"authenticationEnabled":                "true",
		"authenticationMetadataProvider":       auth + "ProxyAuthenticationMetadataProvider",
		"authorizationEnabled":                 "true",
		"authorizationMetadataProvider":        auth + "ProxyAuthorizationMetadataProvider",
		"enableAclRpcHookForClusterMode":       "true",
		"innerClientAuthenticationCredentials": adminCredentials,
	}
}
