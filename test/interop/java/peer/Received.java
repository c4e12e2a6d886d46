package peer;

import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.common.message.MessageClientExt;
import org.apache.rocketmq.common.message.MessageExt;

/** A message as a consumer sees it. */
record Received(String topic, byte[] body, String tag, List<String> keys, int flag,
    Map<String, String> properties, String id, String offsetId, Queue queue, long offset, int sysFlag,
    int redeliveries, Instant bornAt, Instant storedAt, Instant receivedAt) {

  static Received of(MessageExt m) {
    String offsetId = m instanceof MessageClientExt client ? client.getOffsetMsgId() : m.getMsgId();
    return new Received(m.getTopic(), m.getBody(), m.getTags(), Payload.keysOf(m), m.getFlag(),
        m.getProperties(), m.getMsgId(), offsetId, new Queue(m.getBrokerName(), m.getQueueId()),
        m.getQueueOffset(), m.getSysFlag(), m.getReconsumeTimes(),
        Instant.ofEpochMilli(m.getBornTimestamp()), Instant.ofEpochMilli(m.getStoreTimestamp()), Instant.now());
  }
}
