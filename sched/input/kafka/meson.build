sched_kafka = dependency('rdkafka', required: get_option('kafka'))
if sched_kafka.found()
  dwsched_sources += files('client.c', 'kafka.c', 'partition.c', 'survey.c')
  dwsched_dependencies += sched_kafka
else
  dwsched_sources += files('no_kafka.c')
endif
