package peer;

import java.util.List;
import java.util.UUID;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.remoting.RPCHook;

/** How to reach a cluster. */
public record Target(List<String> nameServers, String accessKey, String secretKey, boolean tls, String namespace) {
  /** Returns the hook that signs requests, or null without credentials. */
  public RPCHook signer() {
    return accessKey == null ? null : new AclClientRPCHook(new SessionCredentials(accessKey, secretKey));
  }

  /** Points a client at the cluster, with connections and routes that it shares with no other. */
  public <T extends ClientConfig> T aim(T client) {
    client.setNamesrvAddr(String.join(";", nameServers));
    client.setInstanceName(UUID.randomUUID().toString());
    client.setUseTLS(tls);
    client.setNamespace(namespace);
    return client;
  }
}
