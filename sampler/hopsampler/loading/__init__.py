"""`Loader`, which runs a sampler over epochs of seeds: in the calling thread, in worker threads or in processes.

The *consumer* is the code that iterates over a loader. A *task* is one batch's seeds and key, and the *job* is what
a worker does with each task.
"""
