/*
 * survey.c
 *	  What the topics hold: their partitions, where each ends, and which are idle.
 *
 * A partition that seems idle lets the watermark pass it, and if that is wrong its rows turn up
 * late.  So silence is never enough: its leader must have confirmed that there is nothing more.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/topics.h"
#include "formats/times.h"
#include "sources/kafka/handle.h"
#include "sources/kafka/kafka.h"

/* From the start of one probe to the next. */
#define ROUTINE_PROBE_MS 3000
#define TROUBLED_PROBE_MS 250

/* How long an answer may wait for the first fetch from an empty partition. */
#define FIRST_FETCH_MS 1000

/* A feed that has failed is opened again at once.  If it lasts this long, it has got past. */
#define RELAPSE_MS 3000

static void
set_health(KafkaIntake *kafka, Health health, const char *text)
{
	if (health < kafka->intake->health && health != HEALTH_RUNNING)
		return;
	kafka->intake->health = health;
	board_set_text(kafka->intake->error, text);
}

static void
set_retrying(KafkaIntake *kafka, const char *what, const char *why)
{
	set_health(
		kafka, HEALTH_RETRYING,
		psprintf("could not %s at %s: %s", what, kafka->connection->brokers,
				 kafka->client_error[0] ? psprintf("%s (%s)", why, kafka->client_error) : why));
}

/* Something has gone wrong, so take nothing on trust until the brokers have answered again. */
static void
doubt(KafkaIntake *kafka, const char *error)
{
	if (error)
		strlcpy(kafka->client_error, error, sizeof(kafka->client_error));
	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
		kafka->partitions[slot].confirmed = false;
	kafka->doubted = shared_ticket();
}

/* The slot is negative if the error is of no partition. */
void
survey_note_failed_fetch(KafkaIntake *kafka, int slot, int64 offset, const char *error)
{
	FetchFailure *last = &kafka->fetch_failure;
	bool repeated =
		kafka->feed_lost != 0 && slot >= 0 && slot == last->slot && offset == last->offset;

	*last = (FetchFailure){slot, offset, repeated};
	strlcpy(last->error, error, sizeof(last->error));
	doubt(kafka, error);
	kafka->feed_lost = kafka->doubted;
}

static bool
drain_client(KafkaIntake *kafka, KafkaClient *client)
{
	bool all_down = false;
	char *error = client_drain_events(client, &all_down);

	if (error || all_down)
		doubt(kafka, error);
	if (all_down && client == kafka->prober)
		set_retrying(kafka, "reach Kafka", "all brokers are down");
	return error || all_down;
}

/* Returns whether there is news. */
bool
survey_poll(KafkaIntake *kafka)
{
	bool news = drain_client(kafka, kafka->prober);

	for (int feed = 0; feed < MAX_FEEDS; feed++)
		for (int i = 0; kafka->feeds[feed].id != 0 && i < kafka->feeds[feed].fetchers->count; i++)
			news |= drain_client(kafka, kafka->feeds[feed].fetchers->clients[i]);
	if (kafka->probe == NULL)
		kafka->probe = client_take_probe(kafka->prober);
	return news || kafka->probe != NULL;
}

void
survey_note_end(KafkaIntake *kafka, int slot, int64 end, Ticket now)
{
	kafka_report(kafka, slot)->end = end;
	kafka->partitions[slot].end_moved_at = now;
}

static void
apply_partition(KafkaIntake *kafka, int topic, const ProbedPartition *probed)
{
	int slot = roster_enrol(kafka, topic, probed->id);
	PartitionReport *report;
	Partition *partition;

	if (slot < 0)
		return;
	report = kafka_report(kafka, slot);
	partition = &kafka->partitions[slot];
	if (probed->error)
	{
		kafka->reachable = false;
		set_retrying(kafka,
					 psprintf("read partition %d of topic \"%s\"", probed->id, report->topic),
					 rd_kafka_err2str(probed->error));
		return;
	}
	partition->confirmed = kafka->doubted < kafka->surveyed;
	partition->at_time = probed->at_time;
	partition->absent_since = 0;
	partition->gone = false;
	report->low = probed->low;
	lineage_hear(&partition->lineage, probed);

	/* A feed may have passed this end since the probe began.  If not, the log has really shrunk. */
	if (probed->end > report->end || partition->lineage.broken ||
		(probed->end < report->end && partition->end_moved_at < kafka->surveyed))
		survey_note_end(kafka, slot, probed->end, shared_ticket());
}

/*
 * The brokers have said that the topic has no partitions from this one on.  A whole topic that the
 * stream names is expected back, and holds the watermark meanwhile.
 */
static void
apply_absence(KafkaIntake *kafka, int index, int32 first)
{
	Topic *topic = kafka_topic(kafka, index);
	bool is_expected = first == 0 && !topics_are_pattern(kafka->intake->stream->topics);

	topic->probed = first > 0 || is_expected;
	for (int32 id = first; id < list_length(topic->slots); id++)
	{
		int slot = roster_slot(kafka, index, id);

		if (slot < 0)
			continue;
		roster_note_absence(kafka, slot, is_expected);
		topic->probed |= !kafka->partitions[slot].gone;
	}
	if (is_expected)
		set_health(
			kafka, HEALTH_WAITING,
			psprintf("topic \"%s\" does not exist; the stream starts when it does", topic->name));
}

static void
apply_topic(KafkaIntake *kafka, int topic, const ProbedTopic *probed)
{
	char *name = kafka_topic(kafka, topic)->name;
	bool is_unknown = probed->error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;

	for (int i = 0; i < probed->npartitions; i++)
		apply_partition(kafka, topic, &probed->partitions[i]);
	if (probed->error && !is_unknown)
	{
		kafka->reachable = kafka->listed = false;
		set_retrying(kafka, psprintf("look up topic \"%s\"", name),
					 rd_kafka_err2str(probed->error));
	}
	else
		apply_absence(kafka, topic, probed->npartitions);
}

static void
apply_listing(KafkaIntake *kafka, const Probe *probe)
{
	kafka->incomplete = probe->listing && roster_match(kafka, probe->listing);
	if (probe->listing_error || kafka->incomplete)
		kafka->reachable = kafka->listed = false;
	if (probe->listing_error)
		set_retrying(kafka, "list the topics", rd_kafka_err2str(probe->listing_error));
}

static void
check_something_to_read(KafkaIntake *kafka)
{
	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
		if (!kafka->partitions[slot].gone)
			return;
	if (kafka->reachable && kafka->intake->health == HEALTH_RUNNING)
		set_health(kafka, HEALTH_WAITING,
				   psprintf("no %s matches the option \"%s\"; the stream starts when one does",
							kafka->intake->stream->share ? "partition" : "topic",
							kafka->intake->stream->share ? "partitions" : "topic_pattern"));
}

/* Brokers that answer every probe may still have a batch that cannot be read. */
static void
check_fetches(KafkaIntake *kafka)
{
	const FetchFailure *failure = &kafka->fetch_failure;
	const PartitionReport *report;

	if (!failure->repeated || kafka->intake->health != HEALTH_RUNNING ||
		TimestampDifferenceExceeds(kafka->feed_lost, kafka->surveyed, RELAPSE_MS))
		return;
	report = kafka_report(kafka, failure->slot);
	set_health(kafka, HEALTH_RETRYING,
			   psprintf("could not fetch offset %lld of partition %d of topic \"%s\": %s",
						(long long) failure->offset, report->partition, report->topic,
						failure->error));
}

/* Returns whether a probe had finished. */
bool
survey_apply_probe(KafkaIntake *kafka)
{
	if (kafka->probe == NULL)
		return false;
	kafka->surveyed = kafka->probe_begun;
	kafka->probed_time = kafka->probing_time;
	kafka->reachable = kafka->listed = true;
	set_health(kafka, HEALTH_RUNNING, NULL);
	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
	{
		kafka->partitions[slot].confirmed = false;
		kafka->partitions[slot].at_time = OFFSET_UNKNOWN;
	}
	for (int topic = 0; topic < kafka->probe->ntopics; topic++)
		if (kafka->probe->topics[topic].handle)
			apply_topic(kafka, topic, &kafka->probe->topics[topic]);
	apply_listing(kafka, kafka->probe);
	check_something_to_read(kafka);
	check_fetches(kafka);
	lineage_review(kafka);
	if (kafka->reachable)
		kafka->client_error[0] = '\0';
	probe_free(kafka->probe);
	kafka->probe = NULL;
	return true;
}

int64
survey_offset_at(Intake *intake, int slot, TimestampTz time)
{
	KafkaIntake *kafka = intake->state;

	if (kafka->partitions[slot].gone)
		return kafka_report(kafka, slot)->end;
	if (kafka->probed_time == time)
		return kafka->partitions[slot].at_time;
	if (kafka->time_wanted == DT_NOBEGIN)
		kafka->time_wanted = time;
	return OFFSET_UNKNOWN;
}

/* Beyond the committed end lies an open transaction, whose events may be older than any so far. */
static int64
high_offset(const KafkaIntake *kafka, int slot)
{
	int64 high = OFFSET_UNKNOWN;

	for (int feed = 0; feed < MAX_FEEDS; feed++)
		if (kafka->feeds[feed].id != 0)
			high =
				Max(high, client_high_offset(fetchers_client_for(kafka->feeds[feed].fetchers, slot),
											 kafka->partitions[slot].topic,
											 kafka_report(kafka, slot)->partition));
	return high;
}

/* Returns when a probe could settle a partition's idleness.  Sets *undecided if a fetch will. */
static TimestampTz
judge_partition(KafkaIntake *kafka, int slot, bool *undecided)
{
	StreamReport *stream_report = &kafka->intake->report;
	PartitionReport *report = kafka_report(kafka, slot);
	const Partition *partition = &kafka->partitions[slot];
	int64 timeout = kafka->intake->stream->idle_timeout;
	TimestampTz idle_from = report->end == 0	  ? DT_NOBEGIN :
							timeout == OPTION_OFF ? DT_NOEND :
													partition->end_moved_at + timeout;
	int64 high = partition->confirmed ? high_offset(kafka, slot) : OFFSET_UNKNOWN;
	bool drained = partition->gone || (high >= 0 && high <= report->end);

	*undecided |= partition->confirmed && report->end == 0 && high < 0;
	report->idle = partition->gone || (drained && kafka->surveyed >= idle_from);
	stream_report->quiet_since =
		drained ? Max(stream_report->quiet_since, partition->end_moved_at) : DT_NOEND;
	return kafka->surveyed >= idle_from ? DT_NOEND : idle_from;
}

static TimestampTz
next_probe(const KafkaIntake *kafka)
{
	/* Listing all topics costs the brokers too much to be done often while none matches. */
	Health calm =
		topics_are_pattern(kafka->intake->stream->topics) ? HEALTH_WAITING : HEALTH_RUNNING;
	bool troubled = kafka->intake->health > calm || kafka->doubted > kafka->probe_begun;

	if (kafka->held_since != 0 && kafka->suspected > kafka->probe_begun)
		return 0;
	if (kafka->probe_begun == 0 || kafka->incomplete || kafka->time_wanted != DT_NOBEGIN ||
		Max(kafka->intake->asked, kafka->newcomers_seen) > kafka->probe_begun)
		return troubled ? TimestampTzPlusMilliseconds(kafka->probe_begun, TROUBLED_PROBE_MS) : 0;
	return TimestampTzPlusMilliseconds(kafka->probe_begun,
									   troubled ? TROUBLED_PROBE_MS : ROUTINE_PROBE_MS);
}

static void
ask_about_topic(KafkaIntake *kafka, int index, bool thorough, ProbedTopic *question)
{
	Topic *topic = kafka_topic(kafka, index);

	question->handle = client_name_topic(kafka->prober, index, topic->name);
	question->ninquiries = list_length(topic->slots);
	handle_check_allocation(question->inquiries =
								calloc(question->ninquiries + 1, sizeof(Inquiry)));
	for (int32 id = 0; id < question->ninquiries; id++)
	{
		int slot = roster_slot(kafka, index, id);

		if (slot >= 0)
			question->inquiries[id] = lineage_ask(&kafka->partitions[slot].lineage,
												  thorough || !kafka->partitions[slot].confirmed);
	}
}

static void
begin_probe(KafkaIntake *kafka)
{
	Probe *probe = client_prepare_probe(kafka->prober, list_length(kafka->topics));
	bool is_awaited = kafka->intake->asked > kafka->probe_begun;

	probe->inquires = true;
	probe->lists = topics_are_pattern(kafka->intake->stream->topics);
	if (kafka->time_wanted != DT_NOBEGIN)
		probe->time = Max((kafka->time_wanted - UNIX_EPOCH + 999) / 1000, 0);
	for (int topic = 0; topic < probe->ntopics; topic++)
		if (kafka_topic(kafka, topic)->probed)
			ask_about_topic(kafka, topic, is_awaited, &probe->topics[topic]);
	kafka->probe_begun = shared_ticket();
	kafka->probing_time = kafka->time_wanted;
	kafka->time_wanted = DT_NOBEGIN;
	client_begin_probe(kafka->prober);
}

/* Ends a turn: completes the report, and sees to the next probe. */
void
survey_conclude(KafkaIntake *kafka)
{
	Intake *intake = kafka->intake;
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz due = next_probe(kafka);
	bool undecided = false;

	intake->report.quiet_since = kafka_npartitions(kafka) > 0 ? DT_NOBEGIN : DT_NOEND;
	for (int slot = 0; slot < kafka_npartitions(kafka); slot++)
		due = Min(due, Max(judge_partition(kafka, slot, &undecided),
						   TimestampTzPlusMilliseconds(kafka->probe_begun, TROUBLED_PROBE_MS)));

	if (undecided && !TimestampDifferenceExceeds(kafka->surveyed, now, FIRST_FETCH_MS))
		intake_due_in(intake, 10);
	else if (kafka->reachable)
		intake->report.as_of = kafka->surveyed;

	if (kafka->probe_begun != kafka->surveyed)
		return;
	if (due <= now)
		begin_probe(kafka);
	else
		intake->due = Min(intake->due, due);
}
