package bench;

import java.util.List;
import java.util.Map;
import org.apache.rocketmq.common.message.Message;

/** See Work in internal/load. */
record Work(String nameServer, List<String> topics, List<byte[]> bodies, Labels labels, Mode mode, int inFlight,
    int senders, int rate, String accessKey, String secretKey, byte[] certPem) {
  enum Mode { ASYNC, SYNC }

  record Labels(String tag, List<String> keys, Map<String, String> properties) {}

  Message message(int n) {
    Message message = new Message(topics.get(n % topics.size()), bodies.get(n % bodies.size()));
    if (!labels.tag().isEmpty()) {
      message.setTags(labels.tag());
    }
    if (labels.keys() != null) {
      message.setKeys(labels.keys());
    }
    if (labels.properties() != null) {
      labels.properties().forEach(message::putUserProperty);
    }
    return message;
  }
}
