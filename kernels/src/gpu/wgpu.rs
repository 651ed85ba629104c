//! Vulkan, Metal and Direct3D 12, through wgpu.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::source::{Dialect, Wgsl};
use super::{GROUP, Gpu, Handle, Launch, SURVIVORS, Shape, open};
use crate::{Error, Result, SLOTS};

/// Workgroups along the first dimension of a launch. wgpu promises 65,535.
const GROUPS_ACROSS: u32 = 1 << 15;

pub(crate) struct Wgpu {
    info: wgpu::AdapterInfo,
    device: wgpu::Device,
    queue: wgpu::Queue,
    /// Holds the `Shape` of the launch. It is locked from writing it until the launch is queued.
    shape: Mutex<wgpu::Buffer>,
    /// The first error that wgpu has reported and no call has returned yet.
    fault: Arc<Mutex<Option<String>>>,
}

impl Wgpu {
    pub(crate) fn open() -> Result<Self> {
        let unavailable = |reason: String| Error::Unavailable { device: "wgpu", reason };
        let adapter = choose_adapter().map_err(unavailable)?;
        let descriptor = wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|error| unavailable(error.to_string()))?;

        let fault = Arc::new(Mutex::new(None));
        let reported = Arc::clone(&fault);
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            reported.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error.to_string());
        }));
        let shape = Mutex::new(create(&device, size_of::<Shape>() as u64, wgpu::BufferUsages::UNIFORM));
        Ok(Self { info: adapter.get_info(), device, queue, shape, fault })
    }

    fn check(&self) -> Result<()> {
        let fault = self.fault.lock().unwrap_or_else(PoisonError::into_inner).take();
        fault.map_or(Ok(()), |fault| Err(Error::Driver(fault)))
    }

    fn run(&self, commands: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<()> {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        commands(&mut encoder);
        self.queue.submit([encoder.finish()]);
        self.check()
    }
}

fn choose_adapter() -> std::result::Result<wgpu::Adapter, String> {
    // Validation layers are for wgpu's own developers, and slow a debug build down many times.
    let descriptor = wgpu::InstanceDescriptor {
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    };
    let instance = wgpu::Instance::new(descriptor.with_env());
    let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()));
    if adapters.is_empty() {
        return Err("no Vulkan, Metal or Direct3D 12 driver was found; install one for your GPU".to_owned());
    }

    let names: Vec<String> = adapters.iter().map(|adapter| adapter.get_info().name).collect();
    let wanted = std::env::var("WGPU_ADAPTER_NAME").unwrap_or_default();
    let rank = |adapter: &wgpu::Adapter| match adapter.get_info().device_type {
        wgpu::DeviceType::DiscreteGpu => 0,
        wgpu::DeviceType::Cpu => 2,
        _ => 1,
    };
    (adapters.into_iter())
        .filter(|adapter| adapter.get_info().name.to_lowercase().contains(&wanted.to_lowercase()))
        .min_by_key(rank)
        .ok_or_else(|| format!("WGPU_ADAPTER_NAME is `{wanted}`, which matches none of {names:?}"))
}

fn create(device: &wgpu::Device, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
    let usage = usage | wgpu::BufferUsages::COPY_DST;
    device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
}

fn bytes(words: usize) -> u64 {
    (words * size_of::<f32>()) as u64
}

fn driver(error: impl ToString) -> Error {
    Error::Driver(error.to_string())
}

impl Gpu for Wgpu {
    fn description(&self) -> String {
        let software = if self.info.device_type == wgpu::DeviceType::Cpu { ", in software" } else { "" };
        format!("wgpu, {} on {:?}{software}", self.info.name, self.info.backend)
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &Wgsl
    }

    fn free_memory(&self) -> Option<u64> {
        None
    }

    fn allocate(&self, words: usize) -> Result<Handle> {
        let (needed, limits) = (bytes(words), self.device.limits());
        let limit = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        if needed > limit {
            return Err(Error::OutOfMemory { needed, limit, limit_name: "this GPU's largest buffer" });
        }
        let buffer = create(&self.device, needed, wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC);
        self.check()?;
        Ok(Box::new(buffer))
    }

    fn clear(&self, memory: &mut Handle, words: usize) -> Result<()> {
        self.run(|encoder| encoder.clear_buffer(open(memory), 0, Some(bytes(words))))
    }

    fn upload(&self, memory: &mut Handle, start: usize, words: &[f32]) -> Result<()> {
        self.queue.write_buffer(open(memory), bytes(start), bytemuck::cast_slice(words));
        self.check()
    }

    fn download(&self, memory: &Handle, words: usize) -> Result<Vec<f32>> {
        let staging = create(&self.device, bytes(words), wgpu::BufferUsages::MAP_READ);
        self.run(|encoder| encoder.copy_buffer_to_buffer(open(memory), 0, &staging, 0, bytes(words)))?;
        let (sender, mapped) = std::sync::mpsc::channel();
        staging.map_async(wgpu::MapMode::Read, .., move |result| drop(sender.send(result)));
        self.synchronize()?;
        mapped.recv().map_err(driver)?.map_err(driver)?;
        Ok(bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..).map_err(driver)?))
    }

    fn compile(&self, name: &str, source: &str) -> Result<Handle> {
        // A scope belongs to its thread, so kernels that are compiled side by side keep their errors apart.
        let scopes = [wgpu::ErrorFilter::Internal, wgpu::ErrorFilter::Validation]
            .map(|filter| self.device.push_error_scope(filter));
        let source = wgpu::ShaderSource::Wgsl(source.into());
        let module =
            self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: Some(name), source });
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(name),
            layout: None,
            module: &module,
            entry_point: Some("stage"),
            compilation_options: Default::default(),
            cache: None,
        });
        let errors: Vec<_> =
            scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        match errors.first() {
            Some(error) => Err(Error::Compile { kernel: name.to_owned(), log: error.to_string() }),
            None => self.check().map(|()| Box::new(pipeline) as Handle),
        }
    }

    fn submit(
        &self,
        launches: &[Launch<'_>],
        shape: &Shape,
        memory: &[Option<&Handle>; SLOTS + 1],
        _: &mut Option<Handle>,
    ) -> Result<()> {
        let uniform = self.shape.lock().unwrap_or_else(PoisonError::into_inner);
        self.queue.write_buffer(&uniform, 0, bytemuck::bytes_of(shape));
        let buffer = |slot: usize| match slot {
            Wgsl::SHAPE => &*uniform,
            _ => open::<wgpu::Buffer>(memory[slot].expect("the launch was checked against its bindings")),
        };

        let mut bind_groups = HashMap::new();
        self.run(|encoder| {
            for launch in launches {
                if launch.clears_survivors {
                    encoder.clear_buffer(buffer(SURVIVORS), 0, Some(bytes(1)));
                }
                let pipeline = open::<wgpu::ComputePipeline>(launch.kernel);
                let group = bind_groups.entry(std::ptr::from_ref(pipeline)).or_insert_with(|| {
                    let entries: Vec<wgpu::BindGroupEntry<'_>> =
                        (launch.bindings.iter().chain([&Wgsl::SHAPE]))
                            .map(|&slot| wgpu::BindGroupEntry {
                                binding: slot as u32,
                                resource: buffer(slot).as_entire_binding(),
                            })
                            .collect();
                    let layout = &pipeline.get_bind_group_layout(0);
                    self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                        label: None,
                        layout,
                        entries: &entries,
                    })
                });

                let groups = launch.threads.div_ceil(GROUP);
                let mut pass = encoder.begin_compute_pass(&Default::default());
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, &*group, &[]);
                pass.dispatch_workgroups(groups.min(GROUPS_ACROSS), groups.div_ceil(GROUPS_ACROSS), 1);
            }
        })
    }

    fn synchronize(&self) -> Result<()> {
        self.device.poll(wgpu::PollType::wait_indefinitely()).map_err(driver)?;
        self.check()
    }
}
