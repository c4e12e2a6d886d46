package peer;

import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;

/** A message to send, or a reply. Absent fields are null or zero. */
record Payload(String topic, byte[] body, String tag, List<String> keys, int flag,
    Map<String, String> properties, String shardingKey, int delayLevel, Instant deliverAt) {

  static Payload of(Message m) {
    return new Payload(m.getTopic(), m.getBody(), m.getTags(), keysOf(m), m.getFlag(), m.getProperties(), null, 0, null);
  }

  static List<String> keysOf(Message m) {
    return m.getKeys() == null ? null : List.of(m.getKeys().split(" "));
  }

  Message toMessage() {
    Message m = new Message(topic, tag, keys == null ? null : String.join(" ", keys), flag, body, true);
    if (properties != null) {
      properties.forEach(m::putUserProperty);
    }
    if (delayLevel > 0) {
      m.setDelayTimeLevel(delayLevel);
    }
    if (deliverAt != null) {
      // What setDeliverTimeMs does in 5.x; 4.9 has no such method.
      MessageAccessor.putProperty(m, "TIMER_DELIVER_MS", Long.toString(deliverAt.toEpochMilli()));
    }
    return m;
  }
}
