spec:
  image: tensorflow
  frame_work: {name: tensorflow, type: multi}
  trainer_port: 2222
  trainer_ports_num: 2
  trainer: {entrypoint: python worker.py}
  pserver: {entrypoint: python ps.py}
